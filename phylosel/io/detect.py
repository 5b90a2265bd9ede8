"""Tell a file's format from how it starts."""

import re

from phylosel.errors import InputError
from phylosel.io.text import excerpt

CLUSTAL_HEADER = r"clustal|(muscle|probcons|msaprobs|kalign|t-coffee|biopython)\b.*alignment"
PHYLIP_HEADER = r"([0-9]{1,18})[^\S\n]+([0-9]{1,18})((?:[^\S\n]|[A-Za-z])*+)$"
MSF_HEADER = r"\bMSF: *+([0-9]{1,18}) ++Type:"
_PIR_HEADER = r">(?-i:P1|F1|D1|DL|DC|RL|RC|N1|N3|XX);"
_HEAD = 1 << 16
_SIGNATURES = {  # the first that matches counts
    "nexus": r"(\[[^\]]*+\]\s*+)*+(#\s?nexus|begin\s+(data|taxa|characters)\s*;)",
    "stockholm": r"#\s*stockholm",
    "mega": r"#\s?mega\b",
    "clustal": CLUSTAL_HEADER,
    "phylip": PHYLIP_HEADER,
    "maf": r"(track\s.*\n\s*+)?##maf|(#.*\n\s*+)*+a\b.*\ns\s",
    "xmfa": r"#FormatVersion\s",
    "pir": rf"(C;.*\n\s*+)*+{_PIR_HEADER}(?!(?s:.*)^(?!{_PIR_HEADER})>.*\n)",  # all headers, unlike FASTA
    "fasta": r"([;#].*\n\s*+)*+>",
    "msf": rf"(?s:.*?){MSF_HEADER}",  # any text may stand above it
}
_ALIGN_FIRST = "Assemble and align the sequences first"
_NOT_ALIGNMENTS = [
    (r"(\[[^\]]*\]\s*)?\(", "a Newick tree", "Give the alignment here, and the tree with --tree"),
    (r"##fileformat=VCF|#CHROM\s|BCF\x02", "a VCF file of variant calls", "Convert it (with vcf2phylip, say)"),
    (r"@(HD|SQ|RG|PG)\t|BAM\x01|CRAM", "a SAM, BAM or CRAM file of mapped reads", _ALIGN_FIRST),
    (r"@.*\n(.+\n)+?\+", "a FASTQ file of reads", _ALIGN_FIRST),
    (r"LOCUS\s|ID   ", "a GenBank or EMBL record", "Extract the sequences and align them"),
    (r"##gff", "a GFF annotation", "Extract the sequences and align them"),
    (r"<(!doctype html|html)", "a web page (HTML format), as from a failed download", "Download the file again"),
    (r"<", "in an XML format", "Convert it to aligned FASTA"),
    (r"\{\\rtf|%PDF", "a document in RTF or PDF format", "Save the alignment as plain text"),
    (r"PK\x03\x04", "in zip format (an archive or an Office file)", "Unpack it, or save it as plain text"),
    (r"(?s:.){257,}?ustar[ \0]", "in tar format", "Unpack it"),
    (r"version https://git-lfs", "a Git LFS pointer", "Fetch the file with `git lfs pull`"),
    (
        r"[^\0]*\0",
        "in a binary format (it has NUL bytes), or UTF-16 without a mark",
        "Save the alignment as UTF-8 text",
    ),
]


def detect_format(text: str) -> str:
    head = text.lstrip()[:_HEAD]
    for format, pattern in _SIGNATURES.items():
        # Pasted text may bring a NUL byte into a NEXUS comment.
        if (format == "nexus" or "\0" not in head) and re.match(pattern, head, re.I | re.M):
            return "xmfa" if format == "fasta" and "\n=" in text else format
    for pattern, kind, remedy in _NOT_ALIGNMENTS:
        if re.match(pattern, head, re.I):
            raise InputError(f"this is {kind}, not an alignment that can be read. {remedy}.")
    raise InputError(
        f"the format is not recognised; it starts with {excerpt(head.splitlines()[0])}. FASTA, PHYLIP, NEXUS, CLUSTAL, "
        "Stockholm, MEGA, MSF, PIR, MAF and XMFA are read. Remove any text above the format's first line, "
        "or convert the file."
    )
