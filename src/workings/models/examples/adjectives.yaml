title: Which words describe me?
about: >-
  Attention with weights that can be read. Head 0 lets a noun ask for the words that describe it,
  and head 1 lets an adjective ask for its adverb. Each head adds its own update to the asking
  word, E' = E + ΔE, so "student" becomes a smart, dancing student and "smart" becomes very smart.

text: A very smart student who is dancing
vocabulary: [A, very, smart, student, who, is, dancing]

# Attention alone: no positions, norm or MLP to blur what the columns mean.
model:
  combine: sum  # each head's W_V is d×d, and the heads' updates are added
  position: none
  norm: none
  mlp: false

given:
  # What each dimension means:
  #   0 noun      1 describes a noun   2 adverb     3 grammar word
  #   4 clever    5 moving             6 intense
  w_embed:
    - [0, 0, 0, 1, 0, 0, 0]  # A
    - [0, 0, 1, 0, 0, 0, 1]  # very
    - [0, 1, 0, 0, 1, 0, 0]  # smart
    - [1, 0, 0, 0, 0, 0, 0]  # student
    - [0, 0, 0, 1, 0, 0, 0]  # who
    - [0, 0, 0, 1, 0, 0, 0]  # is
    - [0, 1, 0, 0, 0, 1, 0]  # dancing

  # Head 0. A query has two columns: "who describes me?" and "nothing to ask".
  # Words with nothing to ask look at the grammar words, which pass nothing on.
  w_q[0]:
    - [3, 0]  # a noun asks
    - [0, 3]
    - [0, 3]
    - [0, 3]
    - [0, 0]
    - [0, 0]
    - [0, 0]
  w_k[0]:
    - [0, 0]
    - [2, 0]  # a describing word answers
    - [0, 0]
    - [0, 2]  # a grammar word answers those with nothing to ask
    - [0, 0]
    - [0, 0]
    - [0, 0]
  w_v[0]:  # rank 2: it passes on "clever" and "moving", and nothing else
    - [0, 0, 0, 0, 0, 0, 0]
    - [0, 0, 0, 0, 0, 0, 0]
    - [0, 0, 0, 0, 0, 0, 0]
    - [0, 0, 0, 0, 0, 0, 0]
    - [0, 0, 0, 0, 1, 0, 0]
    - [0, 0, 0, 0, 0, 1, 0]
    - [0, 0, 0, 0, 0, 0, 0]

  # Head 1. The first column is now "how clever am I?".
  w_q[1]:
    - [0, 3]
    - [0, 0]
    - [0, 3]
    - [0, 3]
    - [3, 0]  # a word that means "clever" asks
    - [0, 3]
    - [0, 0]
  w_k[1]:
    - [0, 0]
    - [0, 0]
    - [2, 0]  # an adverb answers
    - [0, 2]
    - [0, 0]
    - [0, 0]
    - [0, 0]
  w_v[1]:  # rank 1: it passes on "intense"
    - [0, 0, 0, 0, 0, 0, 0]
    - [0, 0, 0, 0, 0, 0, 0]
    - [0, 0, 0, 0, 0, 0, 0]
    - [0, 0, 0, 0, 0, 0, 0]
    - [0, 0, 0, 0, 0, 0, 0]
    - [0, 0, 0, 0, 0, 0, 0]
    - [0, 0, 0, 0, 0, 0, 1]
