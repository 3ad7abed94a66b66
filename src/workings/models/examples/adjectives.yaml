title: Which words describe me?
about: >-
  Attention with weights that can be read. Each word asks which words describe it: "student" finds
  "smart" and "dancing", and "smart" finds "very". What they mean is added to the word that asked,
  E' = E + ΔE, so "student" comes to stand for a smart, dancing student.
  Each of the seven dimensions has a meaning. Four are grammar: a noun, a word that describes one
  (adj), an adverb, and a mere linking word (link). Three are sense: clever, moving and intense.
  In a query or a key, 0 is the question "who describes me?", 1 is "how much so?", and 2 is no
  question. A trained model's dimensions have no such names.

text: A very smart student who is dancing
vocabulary: [A, very, smart, student, who, is, dancing]
dimensions: [noun, adj, adverb, link, clever, moving, intense]

# Attention alone: no positions, norm or MLP to blur what the dimensions mean.
model:
  combine: sum  # W_V is d×d and gives the update itself; a second head would add its own
  position: none
  norm: none
  mlp: false

given:
  # The columns here, and the rows of W_Q, W_K and W_V, follow the order of the dimensions.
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
