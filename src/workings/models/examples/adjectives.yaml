title: Which words describe me?
about: >-
  Attention with weights that can be read. Each word asks which words describe it: "student" finds
  "smart" and "dancing", and "smart" finds "very". What they mean is added to the word that asked,
  E' = E + ΔE, so "student" comes to stand for a smart, dancing student.

text: A very smart student who is dancing
vocabulary: [A, very, smart, student, who, is, dancing]

# Attention alone: no positions, norm or MLP to blur what the dimensions mean.
model:
  combine: sum  # W_V is d×d and gives the update itself; a second head would add its own
  position: none
  norm: none
  mlp: false

given:
  # What each dimension means. The rows of W_Q, W_K and W_V follow this order.
  #   0 noun     1 describes a noun   2 adverb    3 grammar word
  #   4 clever   5 moving             6 intense
  w_embed:
    - [0, 0, 0, 1, 0, 0, 0]  # A
    - [0, 0, 1, 0, 0, 0, 1]  # very
    - [0, 1, 0, 0, 1, 0, 0]  # smart
    - [1, 0, 0, 0, 0, 0, 0]  # student
    - [0, 0, 0, 1, 0, 0, 0]  # who
    - [0, 0, 0, 1, 0, 0, 0]  # is
    - [0, 1, 0, 0, 0, 1, 0]  # dancing

  # A query's three columns ask "who describes me?", "how much so?" and nothing.
  w_q:
    - [4, 0, 0]  # a noun asks who describes it
    - [0, 0, 0]
    - [0, 0, 4]
    - [0, 0, 4]
    - [0, 4, 0]  # a clever word asks how clever
    - [0, 0, 4]
    - [0, 0, 0]

  w_k:
    - [0, 0, 0]
    - [2, 0, 0]  # a describing word answers the first question
    - [0, 2, 0]  # an adverb answers the second
    - [0, 0, 2]  # attention must go somewhere, so words that ask nothing look here
    - [0, 0, 0]
    - [0, 0, 0]
    - [0, 0, 0]

  # 7×7, but of rank 3: it passes on clever, moving and intense, and no grammar.
  w_v:
    - [0, 0, 0, 0, 0, 0, 0]
    - [0, 0, 0, 0, 0, 0, 0]
    - [0, 0, 0, 0, 0, 0, 0]
    - [0, 0, 0, 0, 0, 0, 0]
    - [0, 0, 0, 0, 1, 0, 0]
    - [0, 0, 0, 0, 0, 1, 0]
    - [0, 0, 0, 0, 0, 0, 1]
