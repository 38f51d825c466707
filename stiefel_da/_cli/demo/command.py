"""The `demo` command."""

import argparse
from hashlib import sha256

from stiefel_da._cli import adapt
from stiefel_da._cli.arguments import parse
from stiefel_da._cli.demo.corpus import demo_files
from stiefel_da._core.atomic import write_whole
from stiefel_da._files.output import check_outputs

#: How the SHA-256 of the files that releases up to 0.2.0 wrote begins. They may be replaced.
_EARLIER_FILES = "46ccd385e5ea1f2d", "ec082adb8ceb24cd"


def run(given: argparse.Namespace) -> None:
    """Write the built-in corpus into a folder, and adapt on it there."""
    out = given.out
    files = {out / name: content for name, content in demo_files().items()}
    check_outputs([*files, *(out / name for name in adapt.OUTPUTS)], inputs=[])
    for path, content in files.items():
        found = path.read_bytes() if path.exists() else content
        if found != content and not sha256(found).hexdigest().startswith(_EARLIER_FILES):
            raise ValueError(f"{path} differs from the demo's own file. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)
    write_whole(files)
    source, target = files
    remark = "The demo's reviews are synthetic and model-labelled, and easier than real ones."
    words = ["adapt", source, "--target", target, "--out", out, "--method", "projection"]
    adapt.run(parse(list(map(str, words))), [remark])
    print("On your own files: stiefel-da adapt SOURCE --target TARGET --out DIR")
