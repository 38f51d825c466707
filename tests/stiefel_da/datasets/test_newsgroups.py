import pytest

from stiefel_da.datasets import NEWSGROUPS_TASKS, MissingDataError, load_newsgroups

GROUPS = {
    "alt": "atheism",
    "comp": "graphics os.ms-windows.misc sys.ibm.pc.hardware sys.mac.hardware windows.x",
    "rec": "autos motorcycles sport.baseball sport.hockey",
    "sci": "crypt electronics med space",
    "talk": "politics.guns politics.mideast politics.misc religion.misc",
}
POSTS = {
    f"20news-bydate-{half}/{top}.{group}/1": (
        f"Subject: header\nLines: 3\n\n{top}.{group} {half}\n\ncafé".encode("latin-1")
    )
    for half in ("train", "test")
    for top, groups in GROUPS.items()
    for group in groups.split()
}


@pytest.fixture
def archive(tmp_path, pack):
    path = tmp_path / "20news-bydate.tar.gz"
    path.write_bytes(pack(POSTS))
    return path


@pytest.mark.parametrize("task", NEWSGROUPS_TASKS)
def test_domains_split_the_groups_of_the_two_categories(archive, task):
    tops = task.split("_vs_")
    groups = []
    for texts, labels in load_newsgroups(task, archive.parent):
        assert set(labels) == set(tops)
        assert [text.split(".")[0] for text in texts] == list(labels)
        groups.append({text.split()[0] for text in texts})
    assert not groups[0] & groups[1]
    assert groups[0] | groups[1] == {f"{top}.{end}" for top in tops for end in GROUPS[top].split()}


def test_both_halves_are_read_as_latin_1_without_headers(archive):
    texts = load_newsgroups("rec_vs_sci", archive.parent).source.data
    assert {"rec.autos train\n\ncafé", "rec.autos test\n\ncafé"} < set(texts)


def test_missing_archive_says_where_to_get_it(tmp_path):
    with pytest.raises(MissingDataError, match="Lang.*qwone.com"):
        load_newsgroups("rec_vs_sci", tmp_path)


def test_damaged_archives_are_refused(archive, pack):
    archive.write_bytes(archive.read_bytes()[:400])
    with pytest.raises(ValueError, match="not a whole tar archive"):
        load_newsgroups("rec_vs_sci", archive)
    archive.write_bytes(pack({name: post for name, post in POSTS.items() if "med" not in name}))
    with pytest.raises(ValueError, match="no posts of sci.med"):
        load_newsgroups("rec_vs_sci", archive)
