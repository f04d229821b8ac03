"""A real Lightning Trainer logs the right values of the example's module."""

import lightning
import pytest
import torch
from torch.nn.functional import cross_entropy

from examples import lightning_metrics as example

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


class Audit(lightning.Callback):
    """Works every logged value out again in plain torch."""

    def __init__(self):
        self.losses, self.batches, self.epochs = [], [], 0

    def scores(self, trainer, module, batch):
        with torch.no_grad(), trainer.precision_plugin.forward_context():
            return module.layer(batch[0]).double(), batch[1]

    def on_train_batch_start(self, trainer, module, batch, index):
        self.losses.append(cross_entropy(*self.scores(trainer, module, batch), reduction="none"))

    def on_train_batch_end(self, trainer, module, outputs, batch, index):
        self.check(trainer, train_loss_step=self.losses[-1].mean())

    def on_train_epoch_end(self, trainer, module):
        self.check(trainer, train_loss_epoch=torch.cat(self.losses).mean())
        self.losses.clear()
        self.epochs += 1

    def on_validation_batch_start(self, trainer, module, batch, index):
        self.batches.append(self.scores(trainer, module, batch))

    def on_validation_end(self, trainer, module):
        scores, labels = map(torch.cat, zip(*self.batches, strict=True))
        self.batches.clear()
        higher = (scores > scores.gather(1, labels[:, None])).sum(1)
        self.check(
            trainer,
            val_accuracy=(scores.argmax(1) == labels).double().mean(),
            val_top2=(higher < 2).double().mean(),
            val_loss=cross_entropy(scores, labels),
        )

    def check(self, trainer, **expected):
        for name, value in expected.items():
            # With bfloat16 the training step's own losses are rounded before the metric sees them.
            rounded = name.startswith("train") and trainer.precision != "32-true"
            assert trainer.callback_metrics[name].item() == pytest.approx(
                value.item(), 1e-2 if rounded else 1e-6
            )


@pytest.mark.parametrize("precision", ["32-true", "bf16-true"])
def test_step_and_epoch_values_over_uneven_batches(precision):
    torch.manual_seed(0)
    audit, module = Audit(), example.Classifier()
    trainer = lightning.Trainer(
        accelerator="cpu",
        precision=precision,
        max_epochs=2,
        callbacks=audit,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(module, example.make_loader(67), example.make_loader(70))
    assert audit.epochs == 2 and module.train_loss.total.dtype == torch.float64


def test_the_example_runs(capsys):
    example.main()
    printed = dict(line.split(": ") for line in capsys.readouterr().out.splitlines()[-6:])
    assert float(printed["val_top2"]) > float(printed["val_accuracy"]) > 0.7
