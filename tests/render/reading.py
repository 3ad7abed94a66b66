"""What a reader sees of HTML, or of Markdown once it is rendered."""

from html.parser import HTMLParser

from markdown_it import MarkdownIt


class Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tags, self.text, self.tables = set(), "", []
        self._in_cell = self._in_style = False

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self._in_style = tag == "style"
        if tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append([])
        elif tag in ("td", "th"):
            self.tables[-1][-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_style = False
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self.text += "" if self._in_style else data
        if self._in_cell:
            self.tables[-1][-1][-1] += data


def read_html(html):
    page = Page()
    page.feed(html)
    return page


def read_markdown(text):
    return read_html(MarkdownIt().enable(["table", "strikethrough"]).render(text))
