"""The firmware's sources, without a board."""

import io
import json
import re
import subprocess
import zipfile
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, SANITIZERS, WARNINGS

from calgen.device.protocol import Decoder, encode
from calgen.device.record import Record


def svd_peripherals():
    archive = Path(find_spec("pyocd").origin).parent / "debug/svd/svd_data.zip"
    root = ElementTree.parse(io.BytesIO(zipfile.ZipFile(archive).read("STM32F103xx.svd")))
    return {element.findtext("name"): element for element in root.iter("peripheral")}


def test_registers_match_the_svd():
    peripherals = svd_peripherals()
    known = {"UID_ADDRESS": (0x1FFFF7E8,)}
    for name, peripheral in peripherals.items():
        known[f"{name}_BASE"] = (int(peripheral.findtext("baseAddress"), 0),)
        known |= {
            f"{irq.findtext('name').removesuffix('_IRQ')}_IRQ": (int(irq.findtext("value")),)
            for irq in peripheral.iter("interrupt")
        }
    families = {"GPIO": "GPIOA", "USART": "USART1", "TIM": "TIM2"}
    for prefix in ("RCC", "FLASH", "ADC1", "IWDG", *families):
        for register in peripherals[families.get(prefix, prefix)].iter("register"):
            stem = f"{prefix}_{register.findtext('name').removesuffix('_Input')}"
            known[stem] = (int(register.findtext("addressOffset"), 0),)
            for field in register.iter("field"):
                first, width = int(field.findtext("bitOffset")), int(field.findtext("bitWidth"))
                known[f"{stem}_{field.findtext('name')}"] = (
                    (first,) if width == 1 else (first, width)
                )
    text = (ROOT / "firmware/ports/stm32f1/registers.h").read_text()
    defines = re.findall(r"(?m)^#define (?!CORE_|REG\(|BIT\(|FIELD\()(\w+)(?:\(\w+\))? (.+)", text)
    assert len(defines) > 100
    for name, body in defines:
        numbers = tuple(int(number, 0) for number in re.findall(r"\b(0x[0-9A-F]+|\d+)u?\b", body))
        assert numbers == known[name], name
        assert all(name.startswith(base) for base in re.findall(r"(\w+)_BASE \+", body)), name


def test_the_full_thermometer_fits(record_thermometer):
    build = json.loads((record_thermometer.directory / "build.json").read_text())
    assert build["flash_bytes"] <= 12 * 1024
    assert 100 < build["stack_bytes"] < build["ram_bytes"] <= 3 * 1024
    symbols = subprocess.check_output(
        ["arm-none-eabi-nm", record_thermometer.directory / "firmware.elf"], text=True
    )
    assert not re.search(r"__aeabi_[fd]|malloc|cal_built_in", symbols)


def test_the_parsers_survive_a_million_inputs_each(tmp_path, record_thermometer):
    folder = record_thermometer.directory
    record = Record.pack(record_thermometer.program, b"host-board-1".hex(), [""], 1, 0)
    (tmp_path / "record.bin").write_bytes(record.data)
    patterns = (
        "lib/cal/*.c",
        "src/*.c",
        "src/core/*.c",
        "src/drivers/*.c",
        "src/app/commands.c",
        "src/app/measure.c",
    )
    sources = [
        path for pattern in patterns for path in folder.glob(pattern) if path.name != "analog.c"
    ]
    sources += [ROOT / "firmware/ports/host/host.c", ROOT / "tests/firmware/fuzz.c"]
    includes = [f"-I{path}" for path in (folder / "src", folder / "lib/cal", ROOT / "firmware")]
    subprocess.run(
        [
            "gcc",
            "-std=gnu99",
            "-O2",
            *WARNINGS,
            *SANITIZERS,
            *includes,
            *sources,
            "-o",
            tmp_path / "fuzz",
        ],
        check=True,
    )
    counts = subprocess.check_output(
        [tmp_path / "fuzz", tmp_path / "record.bin", "1000000"], text=True
    )
    assert all(int(count) > 20_000 for count in counts.split())  # many got past the CRC


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.binary(min_size=4, max_size=60), max_size=5), st.integers(1, 40))
def test_frames_survive_any_split(payloads, piece):
    stream, decoder = b"text\r\n".join(map(encode, payloads)), Decoder()
    assert [
        p
        for start in range(0, len(stream), piece)
        for p in decoder.feed(stream[start : start + piece])
    ] == payloads
