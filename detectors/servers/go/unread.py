"""Go frameworks whose routes come from generated code or from reflection. They are listed as unread."""

from detectors.framework import Framework

# By a part of the import path.
NAMES = {
    b"github.com/danielgtaylor/huma": "Huma",
    b"github.com/grpc-ecosystem/grpc-gateway": "grpc-gateway",
    b"github.com/beego/beego": "Beego",
    b"github.com/astaxie/beego": "Beego",
}


class UnreadGoServers(Framework):
    markers = tuple(NAMES)

    def finish(self) -> None:
        """Names, for each application, the first file that uses each of them."""
        noted = set()
        for file in self.language.files:
            for path, name in NAMES.items():
                start = file.source.find(b'"' + path)
                if start >= 0 and (key := (self.scan.project.app_of(file.path), name)) not in noted:
                    noted.add(key)
                    line = file.line_at(start)
                    self.scan.project.skip(file.path, f"routes that are declared through {name} are not read", line)
