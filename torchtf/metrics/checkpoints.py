"""How the state goes into a `state_dict` or a pickle, and which process takes it back."""

import functools
import traceback
import warnings
from typing import Any

import torch
import torch.distributed as dist
import torchmetrics
from torch import Tensor

from torchtf.metrics.state import STATES, Totals, moved

PICKLE_FORMAT = 1

# The rank and the number of processes of a state that holds every batch.
_WHOLE = (0, 1)
_LIGHTNING_TRAINERS = ("lightning.pytorch.trainer.trainer", "pytorch_lightning.trainer.trainer")

# What a pickle leaves out, since loading rebuilds it.
_TRANSIENT = (
    "_update_signature",
    "_forward_cache",
    "_computed",
    "_cache",
    "_is_synced",
    "_compiled_call_impl",
    "_device",
    "_dtype",
    "_updated_in_graph",
    "_graph_updates",
)


def _all_processes_are_saving() -> bool:
    """Whether the caller is Lightning's `Trainer.save_checkpoint`, which runs on all and keeps rank 0's.

    Lightning tells a child module nothing. Any other caller may be alone, and a sync would then hang.
    """
    return any(
        frame.f_code.co_name == "save_checkpoint" and frame.f_globals.get("__name__") in _LIGHTNING_TRAINERS
        for frame, _ in traceback.walk_stack(None)
    )


class SavedTotals(Totals):
    """Totals that are counted once after loading, however many processes load them."""

    def _place(self) -> tuple[int, int]:
        """This process's rank among those whose states `result` sums, and their number."""
        if not (self.sync_on_compute and dist.is_available() and dist.is_initialized()):
            return _WHOLE
        place = dist.get_rank(self.process_group), dist.get_world_size(self.process_group)
        return _WHOLE if place[0] < 0 else place

    @property
    def share(self) -> Tensor:
        """Whose batches the state holds, as `[rank, processes]`. It is `[0, 1]` if it holds all."""
        return torch.tensor(_WHOLE if self._is_synced else self._place(), device="cpu")

    def state_dict(  # type: ignore[override]
        self, destination: dict[str, Any] | None = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        """After `persistent(True)`, this process's state, or that of all in a Lightning checkpoint."""
        if not self._persistent["total"]:
            return super().state_dict(destination, prefix, keep_vars)
        gather = not self._is_synced and self._place() != _WHOLE and _all_processes_are_saving()
        with self.sync_context(self.dist_sync_fn, should_sync=gather, should_unsync=gather):
            saved = super().state_dict(destination, prefix, keep_vars)
            saved[prefix + "share"] = self.share
        return saved

    def _takes(self, share: Tensor | None, count: Tensor) -> bool:
        """Whether a saved state is this process's to count."""
        rank, processes = saved = _WHOLE if share is None else tuple(share.tolist())
        own_rank, own_processes = own = self._place()
        if processes > 1 and saved != own and not count.is_meta and count.any():
            warnings.warn(
                f"{type(self).__name__}: the checkpoint has only the batches of rank {rank} of {processes}, "
                f"but this is rank {own_rank} of {own_processes}, so the result may lack batches until the "
                "next reset. Call state_dict on every process, inside `with metric.sync_context():`",
                stacklevel=2,
            )
        return rank == own_rank or own == _WHOLE

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        total, count, share = (state_dict.pop(prefix + name, None) for name in (*STATES, "share"))
        takes = True
        if total is not None or count is not None:
            if problem := self._state_problem(total, count):
                error_msgs.append(f"{prefix}total, {prefix}count of {type(self).__name__}: {problem}")
            else:
                takes = self._takes(share, count)
                device = total.device if self.total.is_meta else self.device
                self.total, self.count = moved(total, device, True), moved(count, device, True)
                self._forward_cache = None
                self._update_count = max(self._update_count, 1)
        super()._load_from_state_dict(
            state_dict, prefix, local_metadata, strict, missing_keys, unexpected_keys, error_msgs
        )
        if not takes:
            self._clear()

    def __getnewargs__(self) -> tuple[Any, ...]:
        return ()

    def __getstate__(self) -> dict[str, Any]:
        # Whatever torch and torchmetrics would set up again is left out, so that their later releases
        # load this as well. A metric that is synced stores its own process's share.
        own_share = self._cache if self._is_synced else None
        attributes = {**vars(self), **(own_share or {}), "_to_sync": self.sync_on_compute}
        attributes["_update_count"] = self.update_count
        for table in ("_defaults", "_reductions"):
            attributes[table] = {name: item for name, item in attributes[table].items() if name not in STATES}
        blank = _blank_attributes()
        kept = {
            name: value
            for name, value in attributes.items()
            if name not in _TRANSIENT and not (name in blank and value == blank[name])
        }
        return {"format": PICKLE_FORMAT, **kept}

    def __setstate__(self, state: dict[str, Any]) -> None:
        attributes = dict(state)
        if (found := attributes.pop("format", None)) != PICKLE_FORMAT:
            raise ValueError(
                f"{type(self).__name__}: this release reads pickle format {PICKLE_FORMAT}, but the pickle "
                f"has format {found}"
            )
        Totals.__init__(self)
        self._defaults.update(attributes.pop("_defaults", {}))
        self._reductions.update(attributes.pop("_reductions", {}))
        self.total, self.count = (attributes.pop(name) for name in STATES)
        vars(self).update(attributes)
        self._move(self.device)


@functools.cache
def _blank_attributes() -> dict[str, Any]:
    class Blank(torchmetrics.Metric):
        def update(self) -> None: ...
        def compute(self) -> None: ...

    return vars(Blank(compute_with_cache=False))
