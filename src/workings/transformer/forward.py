"""The Transformer, written once. Section numbers are those of "Attention Is All You Need".

Whatever is passed as `t` decides what these lines mean. The recorder turns each one into a
named step that can be explained cell by cell; an engine computes it at once, to generate or to
train. The string in each call is the step's name, as you would give it to `workings why`.

Tokens are rows, and weights are [in, out], so a projection reads X·W as in the paper.
"""

from collections.abc import Callable
from functools import partial

from workings.transformer.backend import Backend, Layout, T

# The whole model (Figure 1) ------------------------------------------------------------------


def encode(t: Backend[T], ids: T, layout: Layout) -> T:
    """Read a text: each token's vector comes to stand for that token in its context."""
    return stack(t.within("encoder"), "encoder", ids, layout, source=None)


def decode(t: Backend[T], ids: T, layout: Layout, source: T | None = None) -> T:
    """Read the text written so far, consulting the encoder's output if there is one."""
    return stack(t.within("decoder"), "decoder", ids, layout, source)


def unembed(t: Backend[T], x: T) -> T:
    """Score every word of the vocabulary; a softmax of these logits is the prediction (§3.4)."""
    if t.config.prediction_head:
        head = t.within("prediction")
        hidden = linear(head, "hidden", x, "w_dense", "b_dense")
        x = normalise(head, "norm", head.activate("activation", hidden))
    if t.config.output_scale:
        x = t.scale_down("scaled_output", x, by=t.config.root_d_model)
    weight = t.parameter("w_unembed")  # [d_model, vocabulary]
    bias = t.parameter("b_unembed") if t.config.output_bias else None
    return t.project("logits", x, weight, bias)  # [token, vocabulary]


def stack(t: Backend[T], role: str, ids: T, layout: Layout, source: T | None) -> T:
    """Layers that each let tokens exchange information, then work on each token alone (§3.1)."""
    x = embed(t, ids, layout)  # [token, d_model], from here to the end

    position_bias = None
    if t.config.position == "relative":
        table = t.parameter("w_position_bias")  # one table serves every layer
        position_bias = t.distance_bias("position_bias", table, layout, two_sided=role == "encoder")

    attend_to_self = partial(self_attention, layout=layout, position_bias=position_bias)
    for number in range(t.config.layers_in(role)):
        layer = t.within(str(number))
        x = sublayer(layer.within("attention"), x, attend_to_self)
        if source is not None:
            attend_to_source = partial(cross_attention, source=source, layout=layout)
            x = sublayer(layer.within("cross"), x, attend_to_source)
        if t.config.mlp:
            x = sublayer(layer.within("mlp"), x, mlp)

    if t.config.norm_placement == "pre":
        return normalise(t, "output", x, parameters="norm")
    return t.keep("output", x)


def sublayer(t: Backend[T], x: T, compute_update: Callable[[Backend[T], T], T]) -> T:
    """Add an update to each token. The paper normalises the sum; later models, the input."""
    if t.config.norm_placement == "pre":
        return residual(t, x, compute_update(t, normalise(t, "norm", x)))
    return normalise(t, "norm", residual(t, x, compute_update(t, x)))


# From tokens to vectors (§3.4, §3.5) ---------------------------------------------------------


def embed(t: Backend[T], ids: T, layout: Layout) -> T:
    """What each token is, plus where it stands."""
    embedding = t.lookup("embedding", t.parameter("w_embed"), ids)  # [token, d_model]
    if t.config.embedding_scale:
        embedding = t.scale_up("scaled_embedding", embedding, by=t.config.root_d_model)

    terms = [embedding]
    if t.config.position == "sinusoidal":
        terms.append(t.sinusoids("position", layout.positions))
    if t.config.position == "learned":
        terms.append(t.position_rows("position", t.parameter("w_position"), layout.positions))
    if t.config.token_types:
        terms.append(t.first_row("token_type", t.parameter("w_token_type")))

    x = t.add("input", *terms)  # [token, d_model]
    if t.config.input_norm:
        x = normalise(t, "input_norm", x)
    return t.dropout(x)


# Attention (§3.2) ----------------------------------------------------------------------------


def self_attention(t: Backend[T], x: T, layout: Layout, position_bias: T | None) -> T:
    """The tokens ask (q), answer (k) and inform (v) each other."""
    q = into_heads(t, "q", x, "w_q", "b_q")  # [head, query, d_k]
    k, v = keys_and_values(t, x)
    if t.config.position == "rope":
        q = t.rotate("rotated_q", q, layout.positions)
        k = t.rotate("rotated_k", k, layout.positions)
    k, v = t.extend_cache(k, v)
    return combine_heads(t, attention(t, q, k, v, layout.mask, position_bias))


def cross_attention(t: Backend[T], x: T, source: T, layout: Layout) -> T:
    """The decoder asks; the encoder's output answers and informs."""
    q = into_heads(t, "q", x, "w_q", "b_q")  # [head, query, d_k]
    k, v = t.once(lambda: keys_and_values(t, source))
    return combine_heads(t, attention(t, q, k, v, layout.source_mask))


def attention(t: Backend[T], q: T, k: T, v: T, mask: object, position_bias: T | None = None) -> T:
    """softmax(Q·Kᵀ / √d_k)·V, for every head at once (equation 1)."""
    if t.config.sizes.kv_heads < t.config.heads:
        k = t.share_heads("shared_k", k)
        v = t.share_heads("shared_v", v)

    scores = t.dot("scores", q, k)  # [head, query, key]
    scaled = t.scale_down("scaled", scores, by=t.config.score_divisor)
    if position_bias is not None:
        scaled = t.add("biased", scaled, position_bias)
    masked = t.mask("masked", scaled, mask)  # −∞ where a query may not look
    weights = t.softmax("weights", masked)  # each query's row sums to 1
    return t.mix("context", weights, v)  # [head, query, d_v]


def keys_and_values(t: Backend[T], x: T) -> tuple[T, T]:
    k = into_heads(t, "k", x, "w_k", "b_k")  # [head, key, d_k]
    v = into_heads(t, "v", x, "w_v", "b_v")  # [head, key, d_v]
    return k, v


def into_heads(t: Backend[T], name: str, x: T, weight: str, bias: str) -> T:
    """Give each head its own view of the tokens: [token, d_model] -> [head, token, dim]."""
    if t.config.projections:
        return linear(t, name, x, weight, bias)
    return t.split_heads(name, x)


def combine_heads(t: Backend[T], context: T) -> T:
    """Make one update from what the heads found: [head, token, d_v] -> [token, d_model]."""
    if t.config.combine == "sum":
        delta = t.keep("delta", context)  # each head's values are already d_model wide
        return t.sum_heads("output", delta, t.parameter("b_o") if t.config.biases else None)
    concat = t.merge_heads("concat", context)  # [token, heads × d_v]
    return linear(t, "output", concat, "w_o", "b_o")


# The feed-forward network (§3.3) -------------------------------------------------------------


def mlp(t: Backend[T], x: T) -> T:
    """Widen each token, apply a nonlinearity, and narrow it again (equation 2)."""
    hidden = linear(t, "hidden", x, "w_up", "b_up")  # [token, d_ff]
    if t.config.gated:
        gate = linear(t, "gate", x, "w_gate", "b_gate")  # [token, d_ff]
        activation = t.multiply("activation", t.activate("activated_gate", gate), hidden)
    else:
        activation = t.activate("activation", hidden)
    return linear(t, "output", activation, "w_down", "b_down")  # [token, d_model]


# Small parts ---------------------------------------------------------------------------------


def linear(t: Backend[T], name: str, x: T, weight: str, bias: str) -> T:
    """X·W + b"""
    return t.project(name, x, t.parameter(weight), t.parameter(bias) if t.config.biases else None)


def residual(t: Backend[T], x: T, update: T) -> T:
    """E' = E + ΔE"""
    if t.config.residuals:
        return t.add("residual", x, t.dropout(update))
    return t.keep("residual", t.dropout(update))


def normalise(t: Backend[T], name: str, x: T, parameters: str | None = None) -> T:
    """Bring each token's vector to a standard size, then apply a learned gain and bias."""
    if t.config.norm == "none":
        return t.keep(name, x)
    learned = t.within(parameters or name)
    has_bias = t.config.biases and t.config.norm == "layer"
    gain = learned.parameter("gain")  # [d_model]
    return t.normalise(name, x, gain, learned.parameter("bias") if has_bias else None)
