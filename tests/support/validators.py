"""Outside validators. Each function returns the complaints, since exit statuses hide many of them."""

import atexit
import subprocess
from functools import cache
from itertools import takewhile
from pathlib import Path

from support.needs import installed, program

# Java 17 stops the validator's style sheets unless its XPath limits are lifted.
_JAVA_OPTIONS = (
    "-Xmx3g -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-ShrinkHeapInSteps"
    " -Djdk.xml.xpathExprOpLimit=0 -Djdk.xml.xpathExprGrpLimit=0 -Djdk.xml.xpathTotalOpLimit=0"
)


def _run(name, *arguments):
    command = [program(name), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, errors="replace", check=False)
    return done.returncode, [line for line in (done.stdout + done.stderr).splitlines() if line.strip()]


def _with_status(status, complaints):
    return complaints or ([f"exit status {status}"] if status else [])


def dciodvfy(file):
    status, lines = _run("dciodvfy", file)
    return _with_status(status, [line for line in lines if "Error" in line])


def dcentvfy(*files):
    status, lines = _run("dcentvfy", *files)
    complaints = [line for line in lines if "Different information entities for attribute" not in line]
    return _with_status(status, complaints)


def dsrdump(file):
    status, lines = _run("dsrdump", file)
    harmless = ("Check for template constraints not yet supported", "VR checker does not support")
    complaints = [
        line for line in lines if line.startswith(("E:", "F:", "W:")) and not any(h in line for h in harmless)
    ]
    return _with_status(status, complaints)


def dcmpschk(file):
    _, lines = _run("dcmpschk", file)
    return [] if any("Test passed" in line for line in lines) else lines or ["no output"]


@cache
def _pixelmed():
    """Start PixelMed's validator once, since it takes seconds to compile its style sheets. It ends with its input."""
    library, source = installed("/usr/share/java/pixelmed.jar"), Path(__file__).with_name("ValidateEach.java")
    command = [program("java"), *_JAVA_OPTIONS.split(), "-cp", library, source]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    process = subprocess.Popen(command, **pipes, errors="replace")
    atexit.register(process.wait)
    atexit.register(process.kill)
    return process


def dicom_sr_validator(file, template="4000"):
    print(file, file=_pixelmed().stdin, flush=True)
    lines = [line.strip() for line in takewhile(lambda line: line != "END\n", _pixelmed().stdout) if line.strip()]
    required = (f"Found Root Template TID_{template}", "Root Template Validation Complete", "IOD validation complete")
    # The validator's own table misspells "Failed Detections" with two spaces.
    harmless = (*required, "Found MammographyCADSR IOD", "Found ComprehensiveSR IOD", "Failed  Detections")
    harmless += ('(Harris scale)"): Content Item not in template',)  # its rule for TID 1501's evaluations is disabled
    missing = [f"missing: {words}" for words in required if not any(words in line for line in lines)]
    return missing + [line for line in lines if not any(words in line for words in harmless) and not _is_gap(line)]


def _is_gap(line):
    """Its TID 4005 lacks the rows for a location, and its TID 4009 takes a type or a length, but not both."""
    rows = ('Feature")/CODE (111048,', 'Feature")/CODE (111020,', 'Finding")/NUM (103339001,')
    return line.endswith("Content Item not in template") and any(row in line for row in rows)
