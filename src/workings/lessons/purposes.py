"""What each step is for, in a sentence or two."""

from workings.messages import N_, _
from workings.operations.elementwise import Mask, Scale
from workings.operations.moves import Copy
from workings.trace.step import Step
from workings.trace.trace import Trace

# A heading and a text, by the ending of a step's name or by a case that `_case` tells apart.
_PURPOSES = {
    "ids": (N_("Tokens"), N_(
        "A model reads numbers, not letters. The text is cut into tokens, and each token is "
        "replaced by its number in the vocabulary.")),
    "decoder.ids": (N_("Target tokens"), N_(
        "The decoder reads the output written so far, as token numbers. At each of these tokens "
        "it will predict the one that comes next.")),
    "embedding": (N_("Embeddings"), N_(
        "Each token's number picks its vector from the embedding table. The vector stands for "
        "the token's meaning, with no context yet.")),
    "scaled_embedding": (N_("Scaled embeddings"), N_(
        "The embeddings are multiplied by √d_model, so that the position vectors do not drown "
        "them out.")),
    "position": (N_("Positions"), N_(
        "Attention alone cannot tell the order of the tokens. So each position gets a vector of "
        "sines and cosines: pair i of its dimensions is a clock hand at angle θ_i, and each pair "
        "turns more slowly than the one before.")),
    "learned position": (N_("Positions"), N_(
        "Attention alone cannot tell the order of the tokens. This model has learned one vector "
        "for each position, and looks it up in a table.")),
    "token_type": (N_("Sentence type"), N_(
        "This model can read two sentences at once, and has a vector to mark each. A single "
        "text is of type 0 throughout.")),
    "input": (N_("Input"), N_(
        "Adding the vectors gives each token one vector that says both what it is and where it "
        "stands. The layers work on these.")),
    "plain input": (N_("Input"), N_("One vector for each token. The layers work on these.")),
    "position_bias": (N_("Position bias"), N_(
        "Instead of position vectors, this model learns a bonus for each head and each distance "
        "between query and key. Far distances share a bucket, and every layer uses the same "
        "bonuses.")),
    "q": (N_("Queries"), N_(
        "A token's query says what it is looking for in the other tokens. Each head has its own "
        "W_Q, and so asks its own question.")),
    "k": (N_("Keys"), N_(
        "A token's key says what it has to offer. It is what the queries are matched against.")),
    "v": (N_("Values"), N_(
        "A token's value is what it passes on to the tokens that attend to it.")),
    "unprojected": (N_("Queries, keys and values"), N_(
        "This model has no projections: the tokens' own vectors serve as queries, as keys and as "
        "values.")),
    "cross.q": (N_("Queries, from the decoder"), N_(
        "In cross-attention the decoder asks the questions: each target token says what it "
        "needs from the source text.")),
    "cross.k": (N_("Keys, from the encoder"), N_(
        "The keys come from the encoder's output: each source token says what it has to offer.")),
    "cross.v": (N_("Values, from the encoder"), N_(
        "The values come from the encoder's output too. This is the only way in which the source "
        "text reaches the decoder.")),
    "rotated_q": (N_("Rotated queries"), N_(
        "Each pair of a query's dimensions is turned by an angle that grows with the token's "
        "position. This is how the model knows the order of the tokens.")),
    "rotated_k": (N_("Rotated keys"), N_(
        "The keys are turned in the same way. A query's dot product with a key then depends on "
        "how far apart they are, not on where they stand.")),
    "shared_k": (N_("Shared keys"), N_(
        "Several query heads read the same head of keys, which makes the cache smaller.")),
    "shared_v": (N_("Shared values"), N_("The same groups of query heads share their values.")),
    "scores": (N_("Scores"), N_(
        "Every query is compared with every key by a dot product. A high score means that the "
        "key has what the query is looking for.")),
    "scaled": (N_("Scaled scores"), N_(
        "Dot products of longer vectors are larger, and would push softmax to all or nothing. "
        "Dividing keeps the scores at a moderate size.")),
    "unscaled": (N_("Scaled scores"), N_("This model does not scale its scores.")),
    "biased": (N_("Scores with positions"), N_(
        "Each score gets the bonus for the distance between its query and its key.")),
    "causal mask": (N_("Causal mask"), N_(
        "A token must not see the tokens after it, which it is meant to predict. Their scores "
        "become −∞, which softmax turns into a weight of exactly 0.")),
    "padding mask": (N_("Padding mask"), N_(
        "Padding only fills a text up to a common length, so no token should attend to it. Its "
        "scores become −∞, which softmax turns into a weight of exactly 0.")),
    "masked": (N_("Mask"), N_("Here every query may look at every key, so nothing is masked.")),
    "weights": (N_("Attention weights"), N_(
        "Softmax turns each query's scores into weights that add up to 1. They say how much of "
        "its attention the query gives to each key.")),
    "cross.weights": (N_("Cross-attention weights"), N_(
        "Softmax turns each target token's scores into weights that add up to 1. They align the "
        "two texts: which source tokens does each target token draw on?")),
    "context": (N_("Context"), N_(
        "Each token takes a weighted average of the values. This is the step in which "
        "information moves from one token to another.")),
    "concat": (N_("Heads together"), N_(
        "The heads' results are joined end to end, giving one vector for each token again.")),
    "delta": (N_("Each head's update"), N_(
        "Each head's context, times that head's own part of W_O, is the change ΔE that the head "
        "makes to a token's vector.")),
    "summed delta": (N_("Each head's update"), N_(
        "The values are as wide as the embeddings, so a head's context is already the change ΔE "
        "that it makes to a token's vector.")),
    "attention.output": (N_("Attention's output"), N_(
        "W_O mixes what the heads found into one update for each token.")),
    "summed output": (N_("Attention's output"), N_(
        "The heads' changes are added into one update for each token.")),
    "w_vo": (N_("Each head's value map"), N_(
        "This one square matrix says what a head adds to a token, given the vector of a token "
        "that it attends to. W_V and the head's part of W_O are its two thin factors.")),
    "summed w_vo": (N_("Each head's value map"), N_(
        "This square matrix says what a head adds to a token, given the vector of a token that "
        "it attends to. With no W_O, it is W_V itself.")),
    "residual": (N_("Residual"), N_(
        "The update is added to the vector that came in: E' = E + ΔE. The token keeps what it "
        "knew, and gains what this sublayer found.")),
    "no residual": (N_("Residual"), N_(
        "This model has no residual connections: the output replaces the vector that came in.")),
    "norm": (N_("Layer norm"), N_(
        "Each token's vector is shifted to mean 0 and scaled to variance 1, then given a learned "
        "gain and bias. This keeps the numbers at a steady size from layer to layer.")),
    "rms norm": (N_("RMS norm"), N_(
        "Each token's vector is divided by its root mean square, then given a learned gain. This "
        "keeps the numbers at a steady size from layer to layer.")),
    "no norm": (N_("Norm"), N_("This model does not normalise.")),
    "hidden": (N_("Hidden layer"), N_(
        "The MLP works on each token alone. Each of its neurons measures how strongly the "
        "token's vector points in one learned direction.")),
    "gate": (N_("Gate"), N_(
        "A second projection decides, for each neuron, how much of it to let through.")),
    "activated_gate": (N_("Opened gate"), N_(
        "The nonlinearity shuts a gate whose number is well below 0, and opens the others.")),
    "activation": (N_("Activation"), N_(
        "The nonlinearity silences the neurons that are well below 0. Without it, two matrices "
        "in a row could do no more than one.")),
    "gated activation": (N_("Activation"), N_("Each neuron is multiplied by its gate.")),
    "mlp.output": (N_("The MLP's output"), N_(
        "Each active neuron writes its own learned vector, and their sum is the token's update.")),
    "encoder.output": (N_("The encoder's output"), N_(
        "The encoder's result: one vector for each token, which now reflects the text around it.")),
    "decoder.output": (N_("The decoder's output"), N_(
        "The decoder's result: at each token, one vector from which the next token is predicted.")),
    "prediction.hidden": (N_("Prediction layer"), N_(
        "One more dense layer prepares each vector for guessing the word that belongs there.")),
    "scaled_output": (N_("Scaled output"), N_(
        "The embedding table also serves as the output layer. Dividing by √d_model keeps the "
        "logits at a moderate size.")),
    "logits": (N_("Logits"), N_(
        "Each token's vector is compared with every word of the vocabulary by a dot product. The "
        "higher a word's logit, the more the model expects it.")),
    "probabilities": (N_("Probabilities"), N_(
        "Softmax turns each token's logits into probabilities that add up to 1. This is the "
        "model's prediction.")),
    "loss": (N_("Loss"), N_(
        "Cross-entropy measures the model's surprise at the right tokens: 0 if it was sure of "
        "them all, and large if it thought them unlikely. Training makes this number smaller.")),
    "parameter": (N_("Parameter"), N_(
        "These numbers are the same for every text. Training is what sets them.")),
    "tied": (N_("Tied parameter"), N_(
        "This is the embedding table under a second name, so it is stored and trained only once.")),
}  # fmt: skip


def purpose_of(trace: Trace, step: Step) -> tuple[str, str]:
    """A heading for the step, and what it is for."""
    if step.is_backward:
        from workings.lessons.backward import purpose

        return _("Gradient") if step.kind == "gradient" else _("Update"), purpose(trace, step)
    heading, text = _PURPOSES[_case(trace, step)]
    return _(heading), _(text)


def _case(trace: Trace, step: Step) -> str:
    config, role, operation = trace.config, step.role, step.operation
    if step.kind == "parameter":
        return "tied" if step.tied else "parameter"
    ending = ".".join(step.name.split(".")[-2:]).replace("cross.output", "attention.output")
    summed = config.combine == "sum"
    cases = {
        "ids": role == "ids" and len(config.stacks) == 1,
        "learned position": role == "position" and config.position == "learned",
        "plain input": role == "input" and (isinstance(operation, Copy) or not step.inputs),
        "unprojected": role in ("q", "k", "v") and not config.projections,
        "unscaled": isinstance(operation, Scale) and role == "scaled" and operation.factor == 1,
        "causal mask": isinstance(operation, Mask) and operation.causal,
        "padding mask": isinstance(operation, Mask) and bool(operation.padding),
        f"summed {role}": summed and (role in ("delta", "w_vo") or ending == "attention.output"),
        "no residual": role == "residual" and not config.residuals,
        "no norm": role.endswith("norm") and config.norm == "none",
        "rms norm": role.endswith("norm") and config.norm == "rms",
        "norm": role.endswith("norm"),
        "gated activation": ending == "mlp.activation" and config.gated,
        ending: ending in _PURPOSES and ending != role,
    }
    return next((case for case, holds in cases.items() if holds), role)


def chapter_of(step: Step) -> str:
    """The part of the model that a step belongs to."""
    if step.is_backward:
        return _("Backpropagation") if step.kind == "gradient" else _("One update")
    stack, *rest = step.name.split(".")
    if stack not in ("encoder", "decoder"):
        return _("The prediction")
    name = _("Encoder") if stack == "encoder" else _("Decoder")
    if rest[0] in ("output", "norm"):
        return _("{stack}: result", stack=name)
    if not rest[0].isdigit():
        return _("{stack}: from tokens to vectors", stack=name)
    titles = {
        "attention": N_("{stack}, layer {layer}: self-attention"),
        "cross": N_("{stack}, layer {layer}: cross-attention"),
        "mlp": N_("{stack}, layer {layer}: MLP"),
    }
    return _(titles[rest[1]], stack=name, layer=rest[0])
