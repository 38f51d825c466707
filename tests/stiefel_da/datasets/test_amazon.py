import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from stiefel_da.datasets import AMAZON_DOMAINS, MissingDataError, load_amazon

ARCHIVE = "domain_sentiment_data.tar.gz"
LABELS = ("negative", "positive")


def body(domain, label, number):
    return f"Très {label} {domain} & <b>more</b> \x1a\n\nNumber {number}"


def reviews(domain):
    return sorted(
        (f"Title {number}\n{body(domain, label, number)}", label)
        for label in LABELS
        for number in range(10)
    )


@pytest.fixture
def files():
    folders = {domain: domain for domain in AMAZON_DOMAINS} | {"kitchen": "kitchen_&_housewares"}
    return {
        f"sorted_data_acl/{folder}/{label}.review": "".join(
            f"<review>\n<rating>\n5.0\n</rating>\n<title>\nTitle {number}\n</title>\n"
            f"<date>\nMay 1\n</date>\n<review_text>\n{body(domain, label, number)}\n"
            "</review_text>\n</review>\n"
            for number in range(10)
        ).encode()
        for domain, folder in folders.items()
        for label in (*LABELS, "unlabeled")
    }


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch, pack, files):
    """The publisher, on loopback. Every test here has it, so that none can reach the real one."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            self.send_response(server.status)
            self.send_header("Content-Length", str(len(server.content)))
            self.end_headers()
            self.wfile.write(server.content[: server.cut])

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.content, server.cut = 0, 200, pack(files), None
        monkeypatch.setenv("STIEFEL_DA_AMAZON_URL", f"http://127.0.0.1:{server.server_port}/a")
        monkeypatch.setenv("STIEFEL_DA_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("domain", AMAZON_DOMAINS)
def test_archive_gives_titles_and_bodies_with_the_classes_mixed(tmp_path, pack, files, domain):
    (tmp_path / ARCHIVE).write_bytes(pack(files))
    texts, labels = load_amazon(domain, tmp_path)
    assert sorted(zip(texts, labels, strict=True)) == reviews(domain)
    assert set(labels[:10]) == set(LABELS)


def test_archive_is_the_same_unpacked_or_named_itself(tmp_path, pack, files):
    (tmp_path / ARCHIVE).write_bytes(pack(dict(reversed(files.items()))))
    for name, content in files.items():
        path = tmp_path / "unpacked" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    expected = load_amazon("dvd", tmp_path).data
    for place in (ARCHIVE, "unpacked", "unpacked/sorted_data_acl"):
        assert load_amazon("dvd", str(tmp_path / place)).data == expected


@pytest.mark.parametrize("subfolder", ["", "amazon"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_csv_keeps_its_order(tmp_path, subfolder, encoding):
    (tmp_path / subfolder).mkdir(exist_ok=True)
    table = 'text,label\r\n"Très bien,\n""yes""",positive\r\n\r\nNA,negative\r\n'
    (tmp_path / subfolder / "books.csv").write_bytes(table.encode(encoding))
    texts, labels = load_amazon("books", tmp_path)
    assert texts == ['Très bien,\n"yes"', "NA"]
    assert list(labels) == ["positive", "negative"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"review,stars\ngood,5\n", "columns 'text' and 'label'"),
        (b"text,label\ntr\xe8s,positive\n", "UTF-8"),
        (b"text,label\n", "no reviews"),
        (b"text,label\ngood,positive\nbad\n", "review 2 has no label"),
    ],
)
def test_bad_csv_is_refused(tmp_path, content, cause):
    (tmp_path / "books.csv").write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        load_amazon("books", tmp_path)


def test_unknown_domain_is_refused_before_any_download(server):
    with pytest.raises(ValueError, match="'toys'.*books, dvd"):
        load_amazon("toys")
    assert server.requests == 0


def test_a_named_folder_never_downloads(tmp_path, server):
    with pytest.raises(MissingDataError, match="no books.csv.*Blitzer.*cs.jhu.edu"):
        load_amazon("books", tmp_path)
    assert server.requests == 0


def test_one_download_serves_every_domain(server):
    for domain in AMAZON_DOMAINS:
        assert sorted(zip(*load_amazon(domain), strict=True)) == reviews(domain)
    assert server.requests == 1


@pytest.mark.parametrize(
    ("setting", "value"), [("status", 404), ("cut", 300), ("content", b"<html>Sign in</html>")]
)
def test_a_failed_download_leaves_nothing_and_can_be_repeated(tmp_path, server, setting, value):
    working = getattr(server, setting)
    setattr(server, setting, value)
    with pytest.raises(MissingDataError, match="cs.jhu.edu"):
        load_amazon("books")
    assert not list((tmp_path / "cache").iterdir())
    setattr(server, setting, working)
    assert len(load_amazon("books").data) == 20


def test_no_network_says_where_to_get_the_file_and_how_to_point_at_it(monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("STIEFEL_DA_AMAZON_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}/a")
        with pytest.raises(MissingDataError, match=rf"cs\.jhu\.edu\S*{ARCHIVE}.*folder="):
            load_amazon("books")
