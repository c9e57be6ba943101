"""The entries of a state dict which show that a lookup does more than read a table's rows."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import accumulate

from .changes import SCALE_NAME, Change, changed_request, exportable_request
from .groups import State, ancestors, dotted
from .shards import is_fp8, shape_of
from .spec import Feature, listed

# Members of TorchRec's wrappers around tables, and of the modules that change requests for them.
_OF_A_WRAPPER = re.compile(
    r"_feature_processors|feature_processor(s_per_rank)?|_embedding_bag_collection"
    r"|_managed_collision_collection|_itep_module"
)
_OF_A_CHANGER = re.compile(
    r"position_weights?|_managed_collision_modules|_mch_\w+|_hash_zch_\w+|.+_itp_address_lookup"
)
_MAY_BE_EXPORTED = re.compile(
    r"(?:_feature_processors|feature_processor)\.(?:position_weights\.[^.]+|[^.]+\.position_weight)"
    r"|_managed_collision_collection\..+\.(?:_mch_sorted_raw_ids|_hash_zch_identities)"
)
_INNER_REMAPPING = re.compile(r"tbes\.\d+\.index_remapping(s_array|_hash_table)")


class StateChanges:
    """Finds them for each table in time that does not grow with the number of tables."""

    def __init__(self, state: State, modules: Mapping[str, State]) -> None:
        self._state = state
        self._modules = modules
        self._wrappers: dict[str, Change] = {}
        self._scales_named_after: dict[str, list[str]] = defaultdict(list)
        self._loose_scales: dict[str, list[str]] = defaultdict(list)  # By their module.
        changers: dict[str, Change] = {}
        for key in state:
            steps = list(zip(ancestors(key), key.split("."), strict=False))
            for members, found in ((_OF_A_WRAPPER, self._wrappers), (_OF_A_CHANGER, changers)):
                if step := next((each for each in steps if members.fullmatch(each[1])), None):
                    found.setdefault(step[0], changed_request(step[0], f"it has {step[1]}"))
                    break
            if SCALE_NAME.search(key):
                self._add_scale(key)
        for path in self._wrappers:
            self._allow_features_that_export(path)
        self._any_loose_scale = next(iter(self._loose_scales.values()), [])
        self.of_all = list(changers.values())  # These wrap no tables, so they may affect any.

    def of_table(self, path: str, key: str, exported: Collection[str]) -> list[Change]:
        """For the matrix at `key`. `exported` has the entries under `path` that its reader uses."""
        others = [
            dotted(path, entry)
            for entry, values in self._modules.get(path, {}).items()
            if entry not in exported
            and (shape_of(values[0]) is not None or SCALE_NAME.search(entry) or "_extra" in entry)
        ]
        others = others or self._scales_named_after.get(path, [])
        if not others and is_fp8(self._state.get(key, [None])[0]):
            others = self._any_loose_scale  # FP8 is seldom used without one, wherever it is kept.
        if not others and path == key:
            beside = self._loose_scales.get(key.rpartition(".")[0], [])
            others = [each for each in beside[:2] if each != key]
        return [*self._around(path), *_unexported(path, others)]

    def of_tbe(self, path: str) -> list[Change]:
        """For the tables of the training TBE at `path`."""
        scales = [dotted(path, each) for each in self._modules[path] if SCALE_NAME.search(each)]
        return [*self._around(path), *_unexported(path, scales)]

    def of_collection(self, path: str) -> list[Change]:
        """For all the tables of the collection at `path`."""
        remappings = [
            dotted(path, entry)
            for entry, values in self._modules[path].items()
            if _INNER_REMAPPING.fullmatch(entry) and values[0].numel() > 0
        ]
        return _unexported(path, remappings)

    def _allow_features_that_export(self, path: str) -> None:
        """The wrapper at `path` is no obstacle to a feature that has its settings."""
        entries = self._modules[path]
        if sign := next(filter(_MAY_BE_EXPORTED.fullmatch, entries), None):
            exported_by = partial(_has_settings, path, sign, entries)
            self._wrappers[path] = exportable_request(path, f"it has {sign}", exported_by)

    def _around(self, path: str) -> list[Change]:
        return [self._wrappers[each] for each in ancestors(path) if each in self._wrappers]

    def _add_scale(self, key: str) -> None:
        module, _, entry = key.rpartition(".")
        if dotted(module, "weight") in self._state or entry.endswith(("_qscale", "_qbias")):
            return  # It belongs to that weight.
        words = entry.split("_")[:-1]
        stems = [dotted(module, stem) for stem in accumulate(words, "{}_{}".format)]
        owners = [each for each in stems if each in self._state or f"{each}.weight" in self._state]
        if owners:
            self._scales_named_after[owners[-1]].append(key)
        else:
            self._loose_scales[module].append(key)


def _has_settings(path: str, sign: str, entries: State, feature: Feature) -> bool:
    """Whether a feature does what the wrapper at `path` does, which has the entry `sign`."""
    member, inner, *_ = sign.split(".")
    if member == "_managed_collision_collection":
        settings = feature.managed_collision
        return settings is not None and dotted(path, member) in ancestors(settings.path)
    if feature.position_weights is not None:
        return dotted(path, member) in ancestors(feature.position_weights)
    # A collection of position weights gives the weight 1 to each input that it does not list.
    is_listed = dotted(member, inner, feature.input or feature.name) in entries
    return inner == "position_weights" and not is_listed and feature.weighting == "ignore"


def _unexported(path: str, keys: Sequence[str]) -> list[Change]:
    if not keys:
        return []
    cause = f"comes with {listed(keys)}, which may change its rows"
    return [Change(path, cause, "replace the table with the rows that a lookup reads")]
