title: Which words describe me?
about: >-
  Attention with weights that can be read. In head 0 each word asks which words describe it:
  "student" finds "smart" and "dancing", and "smart" finds "very". In head 1 an action asks who is
  doing it. Each head adds its own update to the word that asked, E' = E + ΔE, so "student" comes
  to stand for a smart, dancing student.

text: A very smart student who is dancing
vocabulary: [A, very, smart, student, who, is, dancing]

# Attention alone: no positions, norm or MLP to blur what the dimensions mean.
model:
  combine: sum  # each head's W_V is d×d, and the heads' updates are added
  position: none
  norm: none
  mlp: false

given:
  # What each dimension means. The rows of W_Q, W_K and W_V follow this order.
  #   0 noun     1 describes a noun   2 adverb   3 grammar word
  #   4 person   5 clever             6 moving   7 intense
  w_embed:
    - [0, 0, 0, 1, 0, 0, 0, 0]  # A
    - [0, 0, 1, 0, 0, 0, 0, 1]  # very
    - [0, 1, 0, 0, 0, 1, 0, 0]  # smart
    - [1, 0, 0, 0, 1, 0, 0, 0]  # student
    - [0, 0, 0, 1, 0, 0, 0, 0]  # who
    - [0, 0, 0, 1, 0, 0, 0, 0]  # is
    - [0, 1, 0, 0, 0, 0, 1, 0]  # dancing

  # Head 0. The columns of a query ask "who describes me?", "how much so?" and nothing.
  # Words that ask nothing look at the grammar words, which have nothing to pass on.
  w_q[0]:
    - [4, 0, 0]  # a noun asks who describes it
    - [0, 0, 0]
    - [0, 0, 4]
    - [0, 0, 4]
    - [0, 0, 0]
    - [0, 4, 0]  # a clever word asks how clever
    - [0, 0, 4]
    - [0, 0, 0]
  w_k[0]:
    - [0, 0, 0]
    - [2, 0, 0]  # a describing word answers the first question
    - [0, 2, 0]  # an adverb answers the second
    - [0, 0, 2]
    - [0, 0, 0]
    - [0, 0, 0]
    - [0, 0, 0]
    - [0, 0, 0]
  w_v[0]:  # rank 3: it passes on clever, moving and intense
    - [0, 0, 0, 0, 0, 0, 0, 0]
    - [0, 0, 0, 0, 0, 0, 0, 0]
    - [0, 0, 0, 0, 0, 0, 0, 0]
    - [0, 0, 0, 0, 0, 0, 0, 0]
    - [0, 0, 0, 0, 0, 0, 0, 0]
    - [0, 0, 0, 0, 0, 1, 0, 0]
    - [0, 0, 0, 0, 0, 0, 1, 0]
    - [0, 0, 0, 0, 0, 0, 0, 1]

  # Head 1. The first column of a query asks "who is doing this?".
  w_q[1]:
    - [0, 0, 4]
    - [0, 0, 0]
    - [0, 0, 4]
    - [0, 0, 4]
    - [0, 0, 0]
    - [0, 0, 4]
    - [4, 0, 0]  # a moving word asks
    - [0, 0, 0]
  w_k[1]:
    - [2, 0, 0]  # a noun answers
    - [0, 0, 0]
    - [0, 0, 0]
    - [0, 0, 2]
    - [0, 0, 0]
    - [0, 0, 0]
    - [0, 0, 0]
    - [0, 0, 0]
  w_v[1]:  # rank 1: it passes on person
    - [0, 0, 0, 0, 0, 0, 0, 0]
    - [0, 0, 0, 0, 0, 0, 0, 0]
    - [0, 0, 0, 0, 0, 0, 0, 0]
    - [0, 0, 0, 0, 0, 0, 0, 0]
    - [0, 0, 0, 0, 1, 0, 0, 0]
    - [0, 0, 0, 0, 0, 0, 0, 0]
    - [0, 0, 0, 0, 0, 0, 0, 0]
    - [0, 0, 0, 0, 0, 0, 0, 0]
