"""Parse XML without a document type, and so without entities to expand or to fetch."""

from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from hopsolve.common.errors import InputError

MAX_ELEMENTS = 20_000_000


def create_parser(encoding: str | None = None) -> expat.XMLParserType:
    def reject_document_type(*declaration: object) -> None:
        raise InputError(
            "XML with a DOCTYPE is not read, as it may define entities. Delete the declaration",
            location=f"line {parser.CurrentLineNumber}",
        )

    parser = expat.ParserCreate(encoding)
    parser.StartDoctypeDeclHandler = reject_document_type
    return parser


def parse_xml(data: bytes, encoding: str | None = None) -> Element:
    """Return the root element. Tags have no namespace prefix, as writers disagree on namespaces."""
    if data.count(b"<") - data.count(b"</") > MAX_ELEMENTS:
        raise InputError(f"the file has more than the limit of {MAX_ELEMENTS:,} elements")
    builder = TreeBuilder()
    parser = create_parser(encoding)
    parser.buffer_text = True
    parser.StartElementHandler = lambda tag, attributes: builder.start(
        tag.rpartition(":")[2], attributes
    )
    parser.EndElementHandler = lambda tag: builder.end(tag.rpartition(":")[2])
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(data.lstrip(), True)
    except expat.ExpatError as error:
        line_number = error.lineno + data.count(b"\n", 0, len(data) - len(data.lstrip()))
        raise InputError(
            f"this is not valid XML: {expat.ErrorString(error.code)}",
            location=f"line {line_number}",
        ) from None
    except InputError:
        raise
    except (ValueError, LookupError) as error:
        raise InputError(f"{error}. Save the file as UTF-8") from None
    return builder.close()
