"""Metric learning on scikit-learn's handwritten digits: images of one digit move close together.

The data is the UCI "Optical Recognition of Handwritten Digits" set, by E. Alpaydin and C. Kaynak.
"""

import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn
from tqdm import trange

import torchtf as tf

CLASSES, MARGIN, BATCH, EPOCHS = 10, 2.0, 256, 100


class Embedder(nn.Module):
    """Three small towers, whose embeddings are averaged."""

    def __init__(self, size: int = 16) -> None:
        super().__init__()
        self.towers = nn.ModuleList(
            nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, size)) for _ in range(3)
        )

    def forward(self, images: Tensor) -> Tensor:
        """Map `[N, 64]` pixels to `[N, size]` embeddings."""
        return tf.mergeavg([tower(images) for tower in self.towers])


def contrastive_loss(embeddings: Tensor, labels: Tensor) -> Tensor:
    """Pull each pair of one class together, and push every other pair a margin apart."""
    distances = tf.reduce3.euclidean_distance(embeddings, embeddings, axis=1, all_distances=True)
    classes = tf.one_hot(labels, CLASSES)
    gaps = tf.where(classes @ classes.T > 0, distances, MARGIN - distances)
    # Pairs that are already right would only dilute the mean.
    return tf.boolean_mask(gaps, gaps > 0).square().mean()


@torch.no_grad()
def accuracy(model: nn.Module, train: tuple[Tensor, Tensor], test: tuple[Tensor, Tensor]) -> float:
    """Return the share of test images whose nearest class centre is that of their own class."""
    classes = tf.one_hot(train[1], CLASSES)
    centres = classes.T @ model(train[0]) / classes.sum(0)[:, None]
    distances = tf.reduce3.euclidean_distance(model(test[0]), centres, axis=1, all_distances=True)
    return (distances.argmin(1) == test[1]).float().mean().item()


def load(device: torch.device) -> tuple[tuple[Tensor, Tensor], tuple[Tensor, Tensor]]:
    """Return images and labels for training, and 400 more that are held out."""
    pixels, digits = load_digits(return_X_y=True)
    order = torch.randperm(len(digits))
    images = tf.constant(pixels / 16, tf.float32, device=device)[order]
    labels = tf.constant(digits, device=device)[order]
    return (images[400:], labels[400:]), (images[:400], labels[:400])


def main() -> None:
    """Train, and print the held-out accuracy before and after."""
    torch.manual_seed(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    print(f"Route: {tf.native_route(device)}")
    train, test = load(device)
    model = Embedder().to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    mean_loss = tf.metrics.Mean()
    print(f"Held-out accuracy before: {accuracy(model, train, test):.1%}")

    for _ in (progress := trange(EPOCHS, unit="epoch")):
        mean_loss.reset_state()
        for batch in torch.randperm(len(train[1]), device=device).split(BATCH):
            loss = contrastive_loss(model(train[0][batch]), train[1][batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            mean_loss.update_state(loss, sample_weight=len(batch))
        progress.set_postfix(loss=f"{mean_loss.result():.3f}", refresh=False)

    print(f"Held-out accuracy after: {accuracy(model, train, test):.1%}")


if __name__ == "__main__":
    main()
