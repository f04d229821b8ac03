"""Where the reduce3 ops differ from ND4J's."""

from tests.harness import Difference

Difference(
    "tf.reduce3.cosine_similarity([0.0, 0.0], [1.0, 2.0])",
    theirs="nan",
    ours="0.0",
    why="A zero vector, such as padding, should not poison a loss. Its gradient is 0 too.",
    peer="ND4J",
)
Difference(
    "tf.reduce3.jaccard_distance([0.0, 0.0], [0.0, 0.0])",
    theirs="nan",
    ours="0.0",
    why="Two empty sets are equal.",
    peer="ND4J",
)
Difference(
    "x = tf.ones([1]).requires_grad_(); tf.reduce3.euclidean_distance(x, [1]).backward(); x.grad",
    theirs="[nan]",
    ours="[0.0]",
    why="The diagonal of all distances within a batch would make every gradient NaN.",
    peer="ND4J",
)
Difference(
    "tf.reduce3.equals_with_eps([1.0, 2.0, 3.0], [1.0, 5.0, 6.0])",
    theirs="2.0",
    ours="0.0",
    why="ND4J's raw op counts mismatches. Ours says whether there are none, as its name does.",
    peer="ND4J",
)
