"""Opens each kind of report with an independent reader, and gives back the text that a person would see."""

import json
from html.parser import HTMLParser
from xml.etree import ElementTree

from markdown_it import MarkdownIt
from openpyxl import load_workbook
from pypdf import PdfReader


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags = []
        self.texts = []
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)


def markdown_page(path):
    return Page(MarkdownIt().enable(["table", "strikethrough"]).render(path.read_text(encoding="utf-8")))


def html_page(path):
    return Page(path.read_text(encoding="utf-8"))


def pdf_pages(path):
    return [page.extract_text() for page in PdfReader(path, strict=True).pages]


def sheet_rows(path, title):
    headings, *rows = load_workbook(path)[title].values
    return [dict(zip(headings, row, strict=True)) for row in rows]


def cells(path):
    return [cell for sheet in load_workbook(path) for row in sheet for cell in row if cell.value is not None]


def text_of(path):
    match path.suffix:
        case ".pdf":
            return "\n".join(pdf_pages(path))
        case ".xlsx":
            return "\n".join(str(cell.value) for cell in cells(path))
        case ".html":
            return "".join(html_page(path).texts)
        case ".md":
            return "".join(markdown_page(path).texts)
        case ".xml":
            return "\n".join(f"{node.attrib} {node.text}" for node in ElementTree.parse(path).iter())
        case ".sarif":
            return json.dumps(json.loads(path.read_bytes()), ensure_ascii=False)
    raise AssertionError(f"No reader for {path.name}")
