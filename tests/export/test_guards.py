"""What the exporter refuses, and how it treats files and memory."""

import errno
import os
import stat
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
import torch

import samples
from conftest import Save
from rowpool_export import (
    ExportError,
    Feature,
    Layout,
    MultiProbeZch,
    SortedZch,
    export,
    shards,
    writer,
)

FLOATS = {"t.weight": torch.ones(3, 4)}
BYTES = {"t.weight": torch.ones(3, 16, dtype=torch.uint8)}
VARIED = {"t.weight": torch.arange(48, dtype=torch.uint8).view(3, 16)}
SCALES = {"t.weight_qscale": torch.ones(3, 1).half(), "t.weight_qbias": torch.ones(3, 1).half()}
SUM = {"pooling": "sum"}
INT8: dict[str, Any] = {**SUM, "layouts": Layout("int8")}


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        (FLOATS, {}, "pass a pooling or features for 't'"),
        (FLOATS, {"pooling": "median"}, "pooling is 'median'"),
        (FLOATS, {**SUM, "features": []}, "either them or a pooling"),
        (FLOATS, {"features": []}, "no features"),
        (FLOATS, {"features": ["t"]}, "expected a Feature"),
        (FLOATS, {"features": [Feature("f", "u")]}, "reads 'u', but the tables are 't'"),
        (FLOATS, {"features": [Feature("f", "t")] * 2}, "two features have the name 'f'"),
        (FLOATS, {**SUM, "layouts": {"u": Layout()}}, "layouts for 'u'"),
        (FLOATS, {**SUM, "layouts": {"t": Layout("int8")}}, "4 fp32 values a row"),
        ({**FLOATS, "norm.weight": torch.ones(4)}, SUM, "which of 't.weight' are tables"),
        ([FLOATS, {"t.weight": torch.ones(4, 4)}], SUM, "shape differs"),
        ({"bias": torch.ones(4)}, SUM, "no table among its keys: 'bias'"),
        ({"t.weight": torch.ones(3, 4).double()}, SUM, "table 't': it is torch.float64"),
        ({"t.weight": torch.ones(3, 0)}, SUM, "width is 0"),
        ({"t.weight": torch.ones(3, 4).to_sparse()}, SUM, "expected plain, dense values"),
        ({"__metadata__": torch.ones(3, 4)}, SUM, "used twice"),
        (BYTES, SUM, "table 't': .* a layout with a format"),
        (FLOATS, {**SUM, "ignore": "t"}, "expected a list of the paths"),
        (VARIED, {**SUM, "layouts": Layout("int8", 8)}, "the rest differ between rows"),
        (BYTES, INT8, "a layout with a width"),
        (BYTES, {**SUM, "layouts": Layout("int8", 13)}, "16 bytes, but 13 int8 values take 17"),
        ({**BYTES, **SCALES}, {**SUM, "layouts": Layout("int8", 12)}, "16 int8 codes a row"),
        ({**BYTES, **SCALES}, {**SUM, "layouts": Layout("fp16")}, "it has scales"),
        ({**BYTES, **SCALES, "t.weight_qbias": None}, INT8, "only one of 't.weight_qscale'"),
        ({**BYTES, **SCALES, "t.weight_qbias": torch.ones(2).half()}, INT8, "each of 3 rows"),
        ({**BYTES, **SCALES, "t.weight_qbias": [torch.ones(3).half()] * 2}, INT8, "2 of biases"),
        (torch.ones(3, 4), SUM, "the source is a Tensor"),
        (torch.nn.Linear(2, 2), {}, "Linear holds no EmbeddingBag"),
        (torch.nn.EmbeddingBag(3, 4), SUM, "a module has its own pooling"),
        (torch.nn.EmbeddingBag(3, 4, device="meta"), {}, "meta device"),
        (samples.training_tbe("dense").to("meta"), {}, "its tables are unknown"),
        (samples.inference_tbe(["int8"]).state_dict(), SUM, "export the module itself"),
        (samples.inference_tbe(["int8"], reverse_qparam=True), {}, "has reverse_qparam"),
        (samples.inference_tbe(["int8"], scale_bias_size_in_bytes=8), {}, "other than 4"),
    ],
)
def test_refusal_names_its_cause_and_changes_nothing(
    model: Path, source: Any, options: dict[str, Any], words: str
) -> None:
    model.write_text("old")
    with pytest.raises(ExportError, match=words):
        export(source, model, **options)
    assert [each.read_text() for each in model.parent.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Feature("", "t"), "the name ''"),
        (lambda: Feature("\ud800", "t"), "expected some text"),
        (lambda: Feature("f", "t", weighting="normalize"), "expected mean"),
        (lambda: Feature("f", "t", padding_index=2**63), f"padding_index is {2**63}"),
        (lambda: Feature("f", "t", max_norm=1, norm_type=0), "expected positive"),
        (lambda: Feature("f", "t", "mean", sequence=True), "expected sum"),
        (lambda: Feature("f", "t", "max", position_weights="w"), "need a sum or a mean"),
        (lambda: Feature("f", "t", "sum", "ignore", position_weights="w"), "weighting 'scale'"),
        (lambda: MultiProbeZch("m", (0, 4, 4)), "a tuple of ascending rows"),
        (lambda: MultiProbeZch("m", (0, 4), max_probe=0), "max_probe is 0"),
        (lambda: SortedZch("m", -1), "input_hash_size is -1"),
        (lambda: Layout("int3"), "format is 'int3'"),
        (lambda: Layout(exponent_bits=7), "from 1 to 6"),
    ],
)
def test_bad_descriptions(make: Callable[[], object], words: str) -> None:
    with pytest.raises(ExportError, match=words):
        make()


class MakesFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def __reduce__(self) -> Any:
        return Path.mkdir, (self.path,)


def test_bad_checkpoints(model: Path, saved: Save, tmp_path: Path) -> None:
    def check_refused(source: Any, words: str, output: Path = model) -> None:
        with pytest.raises(ExportError, match=f"{source}: .*{words}"):
            export(source, output, pooling="sum")

    check_refused(saved({"t": MakesFolder(tmp_path / "ran")}), "would run|damaged")
    assert not (tmp_path / "ran").exists()
    check_refused(saved(torch.nn.EmbeddingBag(3, 4)), "would run torch.nn.modules.sparse")
    check_refused(saved([1]), "holds a list")
    check_refused(tmp_path, "dcp_to_torch")
    checkpoint = saved(FLOATS)
    check_refused(checkpoint, "its own checkpoint", checkpoint)
    for contents in (
        checkpoint.read_bytes()[:-99],
        b"",
        b"some text, and more",
        b"\x40" + bytes(7) + b"{",
    ):
        checkpoint.write_bytes(contents)
        check_refused(checkpoint, "damaged")


def test_a_failed_write_leaves_the_old_file(model: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    def full(_: int) -> None:
        raise OSError("no space left")

    model.write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="no space left"):
        export(FLOATS, model, pooling="sum")
    assert [each.read_text() for each in model.parent.iterdir()] == ["old"]


@pytest.mark.parametrize(("good_syncs", "words"), [(0, "is unchanged"), (1, "is in place")])
def test_a_failed_sync_of_the_folder_is_an_error(
    model: Path, monkeypatch: pytest.MonkeyPatch, good_syncs: int, words: str
) -> None:
    successes = iter([True] * good_syncs)

    def sync(descriptor: int) -> None:
        if stat.S_ISDIR(os.fstat(descriptor).st_mode) and not next(successes, False):
            raise OSError(errno.EIO, "Input/output error")

    model.write_text("old")
    monkeypatch.setattr(os, "fsync", sync)
    with pytest.raises(OSError, match=f"cannot sync the folder .*{words}") as caught:
        export(FLOATS, model, pooling="sum")
    assert caught.value.errno == errno.EIO
    assert [each.read_bytes() == b"old" for each in model.parent.iterdir()] == [not good_syncs]


def test_a_header_that_no_reader_takes_is_refused(model: Path) -> None:
    name = "f" * (writer._MAX_HEADER_BYTES // 2)
    with pytest.raises(ExportError, match="a file's header may have 100000000"):
        export(FLOATS, model, features=[Feature(name, "t")])


def test_control_characters_are_escaped(model: Path, tmp_path: Path) -> None:
    name = "a\n\x1b[2J"
    (tmp_path / name).write_text("no checkpoint")
    for source in (tmp_path / name, {f"{name}.weights_tys": torch.ones(1)}):
        with pytest.raises(ExportError, match=r"a\\n\\x1b\[2J") as caught:
            export(source, model, pooling="sum")
        assert str(caught.value).isprintable()


def test_a_link_and_its_files_mode_are_kept(model: Path, tmp_path: Path) -> None:
    model.touch(0o600)
    (tmp_path / "link").symlink_to(model)
    export(FLOATS, tmp_path / "link", pooling="sum")
    assert (tmp_path / "link").is_symlink()
    assert (model.stat().st_mode & 0o777, model.stat().st_size > 0) == (0o600, True)


def test_a_table_is_not_held_twice(model: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    def peak_mib() -> int:
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) >> 10

    monkeypatch.setattr(shards, "CHUNK_BYTES", 4 << 20)
    codes = torch.ones(1 << 21, 128, dtype=torch.uint8)
    scales = torch.ones(len(codes)).half()
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    before = peak_mib()
    export({"t": codes, "t_qscale": scales, "t_qbias": scales}, model, **INT8)
    assert model.stat().st_size > 256 << 20
    assert peak_mib() - before < 64
    model.unlink()
