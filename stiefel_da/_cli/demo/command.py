"""The `demo` command."""

import argparse

from stiefel_da._cli import adapt
from stiefel_da._cli.arguments import parse
from stiefel_da._cli.demo.corpus import demo_files, demo_reviews
from stiefel_da._cli.terminal import say
from stiefel_da._files.output import check_outputs
from stiefel_da._files.own_files import replacing_ours


def run(given: argparse.Namespace) -> None:
    """Write the built-in reviews into a folder, solve a small problem on them, and adapt twice."""
    out = given.out
    files = {out / name: content for name, content in demo_files().items()}
    due = [path for path in files if not path.is_file() or path.read_bytes() != files[path]]
    check_outputs([*due, *(out / name for name in adapt.OUTPUTS)], inputs=[])
    out.mkdir(parents=True, exist_ok=True)
    with replacing_ours(due) as drafts:
        for path, draft in zip(due, drafts, strict=True):
            draft.write(files[path])

    say("1. Solve a problem: the first principal component of reviews of hotels and headphones.")
    from stiefel_da._cli.demo.component import first_component  # It takes seconds to load.

    reviews = demo_reviews()
    say(*first_component([text for rows in reviews for text, _ in rows]))
    say("So the reviews differ most by product, and not by opinion.", "")

    say("2. The paper's method: a projection in which both products look alike, found by SGD.")
    from stiefel_da._cli.demo.paper import papers_method

    say(*papers_method(*reviews))
    say("That cost knows nothing of the classes, so it helps a classifier little.", "")

    say("3. Our default: label the headphones by self-training, and add the classes to that cost.")
    source, target = files
    remark = "The demo's reviews are synthetic and model-labelled, and easier than real ones."
    words = ["adapt", source, "--target", target, "--out", out]
    adapt.run(parse(list(map(str, words))), [remark])
    say("", "On your own files: stiefel-da adapt SOURCE --target TARGET --out DIR")
