"""A Lightning module that logs Keras's metrics.

    python examples/lightning_metrics.py

Lightning computes, syncs and resets a metric that is logged as an object, at the end of each epoch.
"""

import lightning
import torch
import torchmetrics
from torch import Tensor
from torch.utils.data import DataLoader, TensorDataset

import torchtf as tf

FEATURES, CLASSES = 16, 4


class Classifier(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.layer = torch.nn.Linear(FEATURES, CLASSES)
        self.train_loss = tf.metrics.Mean()
        self.validation = torchmetrics.MetricCollection(
            {
                "accuracy": tf.metrics.SparseCategoricalAccuracy(),
                "top2": tf.metrics.SparseTopKCategoricalAccuracy(k=2),
                "loss": tf.metrics.SparseCategoricalCrossentropy(from_logits=True),
            },
            prefix="val_",
        )

    def training_step(self, batch: list[Tensor], batch_idx: int) -> Tensor:
        features, labels = batch
        losses = tf.metrics.sparse_categorical_crossentropy(labels, self.layer(features), from_logits=True)
        self.train_loss(losses)
        self.log("train_loss", self.train_loss, on_step=True, on_epoch=True, prog_bar=True)
        return losses.mean()

    def validation_step(self, batch: list[Tensor], batch_idx: int) -> None:
        features, labels = batch
        self.validation.update(y_true=labels, y_pred=self.layer(features))
        self.log_dict(self.validation, prog_bar=True)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.1)


def make_loader(size: int) -> DataLoader:
    labels = torch.randint(CLASSES, (size,))
    features = torch.randn(size, FEATURES) + 2 * torch.eye(CLASSES, FEATURES)[labels]
    return DataLoader(TensorDataset(features, labels), batch_size=32)


def main() -> None:
    torch.manual_seed(0)
    trainer = lightning.Trainer(max_epochs=3, logger=False, enable_checkpointing=False)
    trainer.fit(Classifier(), make_loader(500), make_loader(133))
    for name, value in sorted(trainer.callback_metrics.items()):
        print(f"{name}: {value:.4f}")


if __name__ == "__main__":
    main()
