"""Links as GraphML, and as one page with a graph, a matrix and a timeline."""

import io
from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

import numpy as np

from veduta.results.exports.aligning import aligned_thumbnail
from veduta.results.files import Target, jpeg, write_file
from veduta.results.links import Links
from veduta.results.motifs import Motif
from veduta.results.rendering import data_uri, write_page
from veduta.text import paged, printable

DRAWN_VALUES = 60
DRAWN_LINKS = 300
"""The graph and the matrix have the values with the heaviest links. The page's lists reach all others."""
PICTURED_IMPRESSIONS = 1200
_SIDE_PIXELS = 180


def write_graphml(links: Links, path: Target) -> None:
    """Write a graph that Gephi and NetworkX read: a node for each value, and an edge for each link."""
    import networkx as nx

    graph = nx.relabel_nodes(links.to_networkx(), printable)  # XML has no control characters
    nx.set_node_attributes(graph, {node: node for node in graph}, "label")
    graph.graph["by"] = printable(links.by)
    nx.write_graphml(graph, content := io.BytesIO(), named_key_ids=True)
    write_file(path, content.getvalue())


def write_link_page(links: Links, path: Target, home: str | None = None) -> None:
    """The page has each motif's impressions, and its script finds those behind any link."""
    numbers = {value: n for n, value in enumerate(links.uses)}
    drawn = list(dict.fromkeys(value for link in links[: 20 * DRAWN_LINKS] for value in link[:2]))[
        :DRAWN_VALUES
    ]
    chosen = set(drawn)
    edges = [link for link in links if link.source in chosen and link.target in chosen]
    content = {
        "values": list(map(printable, links.uses)),
        "motifs": _motifs(links, numbers, drawn),
        "nodes": [[numbers[value], *point] for value, point in _laid_out(drawn, edges[:DRAWN_LINKS]).items()],
        "edges": [[numbers[source], numbers[target], *rest] for source, target, *rest in edges],
        "drawnEdges": DRAWN_LINKS,
    }
    write_page("links.html.jinja", path, links=links, content=content, drawn=len(drawn), home=home)


def _laid_out(values: list[str], edges: list[Any]) -> dict[str, list[float]]:
    """Points from -1 to 1, in an order that keeps each group of linked values together."""
    import networkx as nx

    if not edges:
        return {}
    (graph := nx.Graph()).add_nodes_from(values)
    graph.add_weighted_edges_from((link.source, link.target, link.weight) for link in edges)
    lengths = dict(nx.shortest_path_length(graph))
    apart = max(max(reached.values()) for reached in lengths.values()) + 1
    points = nx.kamada_kawai_layout(
        graph, {one: dict.fromkeys(graph, apart) | reached for one, reached in lengths.items()}
    )
    groups = sorted(map(sorted, nx.community.louvain_communities(graph, seed=0)), key=len, reverse=True)
    low, high = np.min([*points.values()], 0), np.max([*points.values()], 0)
    points = {
        value: (2 * point - low - high) / np.maximum(high - low, 0.5) for value, point in points.items()
    }
    return {value: points[value].round(3).tolist() for group in groups for value in group}


def _motifs(links: Links, numbers: Mapping[str, int], drawn: list[str]) -> list[dict[str, Any]]:
    """Only a motif with two values links any. Those of the heaviest links get pictures first."""
    owners: dict[int, dict[int, list[int]]] = {}
    motifs: dict[int, Motif] = {}
    for value, uses in links.uses.items():
        for motif, impressions in uses:
            motifs[motif.number] = motif
            for n in impressions:
                owners.setdefault(motif.number, {}).setdefault(n, []).append(numbers[value])
    linking = {
        number
        for number, by_image in owners.items()
        if len({v for each in by_image.values() for v in each}) > 1
    }
    uses = [
        use
        for value in dict.fromkeys([*drawn, *links.uses])
        for use in links.uses[value]
        if use.motif.number in linking
    ]
    turns = zip_longest(
        *([(motif.number, n) for n in impressions[:20]] for motif, impressions in uses[:PICTURED_IMPRESSIONS])
    )
    pictured = set([each for turn in turns for each in turn if each][:PICTURED_IMPRESSIONS])

    def impression(motif: Motif, n: int) -> list:
        match = motif.matches[n]
        crop = (
            data_uri(jpeg(aligned_thumbnail(motif, n, _SIDE_PIXELS), 75))
            if (motif.number, n) in pictured
            else None
        )
        caption = ", ".join(filter(None, (match.citation.get("title"), match.shown_date, match.credit)))
        return [
            owners[motif.number][n],
            printable(paged(match.image, match.page)),
            printable(caption),
            match.years,
            crop,
        ]

    return [
        {
            "title": printable(motifs[number].title),
            "impressions": [impression(motifs[number], n) for n in sorted(owners[number])],
        }
        for number in sorted(linking)
    ]
