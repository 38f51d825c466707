import io
import tarfile

import pytest


@pytest.fixture
def pack():
    """Return a function from {name: content} to the bytes of a gzipped tar archive."""

    def pack(files):
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
            for name, content in files.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        return buffer.getvalue()

    return pack
