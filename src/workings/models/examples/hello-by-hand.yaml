# A first step of the Transformer as one published tutorial works it by hand. One of the two
# answers is wrong: run `workings check hello-by-hand` to see which, and why.
tokens: [Hello, World]

given:
  embedding: [[1, 2, 3, 4], [2, 3, 4, 5]]

answers:
  position: |
    0     1     0  1
    0.84  0.99  0  1
  input: |
    1     3     3  5
    2.84  3.99  4  6
