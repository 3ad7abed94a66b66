"""The known mistakes, in the order in which they are preferred, with what to tell an author."""

from typing import NamedTuple

from workings.messages import N_


class Mistake(NamedTuple):
    """Both sentences are untranslated: pass them through `_`."""

    what: str
    fix: str


_SCALE_FIX = N_("Divide the scores by √d_k, where d_k is the width of one head's keys.")
_MASK_FIX = N_("Before the softmax, put −∞ wherever the key comes after the query.")
_SOFTMAX_FIX = N_(
    "Take the softmax along the last axis, so that each query's weights sum to 1 in each head."
)

MISTAKES: dict[str, Mistake] = {
    "position-column-index": Mistake(
        N_("The exponent uses the dimension's own index, not the index of its pair."),
        N_(
            "Dimensions 2i and 2i+1 share one angle, pos / 10000^(2i/d). "
            "So i goes 0, 0, 1, 1, … and not 0, 1, 2, 3, …"
        ),
    ),
    "position-one-frequency": Mistake(
        N_("Every pair of dimensions uses the first frequency."),
        N_("Divide the position by 10000^(2i/d), with a different i for each pair."),
    ),
    "position-doubled-index": Mistake(
        N_("A loop steps through the dimensions by 2, and then doubles its index again."),
        N_("If i already runs 0, 2, 4, …, the exponent is i/d for both the sine and the cosine."),
    ),
    "position-same-row": Mistake(
        N_("Every token gets the same position."),
        N_("Give the first token position 0, the next 1, and so on: pe[:length], not pe[length]."),
    ),
    "position-swapped": Mistake(
        N_("The position and the dimension have changed places."),
        N_("In pos / 10000^(2i/d), pos counts the tokens and i counts the pairs of dimensions."),
    ),
    "position-multiplied": Mistake(
        N_("The position is multiplied by 10000^(2i/d)."),
        N_("Divide by it. If you use exp and log, the exponent needs a minus sign."),
    ),
    "scale-missing": Mistake(N_("The scores are not scaled."), _SCALE_FIX),
    "scale-d-model": Mistake(N_("The scores are divided by √d_model."), _SCALE_FIX),
    "scale-no-root": Mistake(N_("The scores are divided by d_k, with no root."), _SCALE_FIX),
    "scale-inverted": Mistake(N_("The scores are multiplied by √d_k."), _SCALE_FIX),
    "scale-heads": Mistake(
        N_("The scores are divided by the root of the number of heads."), _SCALE_FIX
    ),
    "softmax-wrong-axis": Mistake(
        N_("The softmax runs over the queries, not over the keys."), _SOFTMAX_FIX
    ),
    "softmax-across-heads": Mistake(N_("One softmax runs over all the heads."), _SOFTMAX_FIX),
    "softmax-missing": Mistake(
        N_("There is no softmax: the raw scores weight V."),
        N_("Turn each query's scores into weights with a softmax, and multiply V by those."),
    ),
    "weights-transposed": Mistake(
        N_("The weights are transposed before they multiply V."),
        N_("Use weights·V with the weights as [query, key], so that the sum runs over the keys."),
    ),
    "scores-transposed": Mistake(
        N_("The scores are K·Qᵀ."),
        N_("Use Q·Kᵀ: scores[i, j] is the query of token i times the key of token j."),
    ),
    "projection-transposed": Mistake(
        N_("A square weight matrix is used transposed, as [out, in]."),
        N_(
            "With weights as [in, out], a projection is X·W. "
            "PyTorch's Linear stores [out, in], and computes X·Wᵀ."
        ),
    ),
    "heads-split-no-transpose": Mistake(
        N_("The heads are split by a reshape alone, which mixes up the tokens."),
        N_("Reshape to [token, head, dim], and then swap the token and head axes."),
    ),
    "heads-merge-no-transpose": Mistake(
        N_("The heads are merged by a reshape alone, which mixes up the tokens."),
        N_("Swap the axes back to [token, head, dim], and then reshape."),
    ),
    "mask-missing": Mistake(
        N_("The mask has no effect, so tokens can see later ones."),
        N_(
            "Before the softmax, put −∞ wherever the key comes after the query. "
            "In PyTorch, masked_fill returns a new tensor: keep it."
        ),
    ),
    "mask-inverted": Mistake(N_("The wrong triangle is masked."), _MASK_FIX),
    "mask-after-softmax": Mistake(
        N_("The mask comes after the softmax, so the weights no longer sum to 1."), _MASK_FIX
    ),
    "mask-zero": Mistake(
        N_("Masked scores are set to 0 or 1e-9, not −∞. As exp(0) is 1, they still get weight."),
        _MASK_FIX,
    ),
    "cross-swapped": Mistake(
        N_("The queries come from the encoder, and the keys from the decoder."),
        N_("The decoder asks: take Q from the decoder, and K and V from the encoder's output."),
    ),
    "norm-sample-variance": Mistake(
        N_("The variance divides by n − 1."),
        N_("Divide by n. PyTorch's var and std need correction=0; a spreadsheet needs VAR.P."),
    ),
    "norm-epsilon-outside": Mistake(
        N_("Epsilon is added outside the square root."),
        N_("Divide by √(variance + ε), not by √variance + ε."),
    ),
    "norm-wrong-axis": Mistake(
        N_("The norm runs over the tokens."),
        N_("Take the mean and the variance of each token's own vector, along the last axis."),
    ),
    "residual-missing": Mistake(
        N_("The residual is missing."), N_("Add the sublayer's input to its output.")
    ),
    "residual-wrong-source": Mistake(
        N_("The residual adds the wrong matrix: the normalised input, or an earlier one."),
        N_("Add exactly what entered this sublayer; with pre-norm, as it was before the norm."),
    ),
    "targets-unshifted": Mistake(
        N_("The decoder sees the very token that it must predict."),
        N_("Shift by one: at each place the decoder reads a token and is scored on the next."),
    ),
    "loss-double-softmax": Mistake(
        N_("A softmax is taken before the cross-entropy, which takes its own."),
        N_("Give the cross-entropy the logits, or take −ln of the probabilities directly."),
    ),
}
