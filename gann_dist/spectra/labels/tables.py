"""Read tables of labels, and merge them by star."""

from typing import Any

import numpy as np
from upath import UPath

from gann_dist.errors import GannError
from gann_dist.runtime.blocks import Columns
from gann_dist.runtime.files import public
from gann_dist.runtime.tables.read import Table, open_table
from gann_dist.spectra.labels import ID_CHOICES, Labels, Stars, ids
from gann_dist.spectra.labels.columns import Recipe
from gann_dist.spectra.schema import GAIA_VARIABLES, LABELS, SURVEY_VARIABLES
from gann_dist.stars.catalogue.gaia_ids import read_ids
from gann_dist.stars.catalogue.identity import best_rows
from gann_dist.stars.catalogue.mapping import Header, chosen_column

Facts = dict[str, Any]
TRANSLATED = "(DR2, translated)"


def read_own(table: Table, columns: dict[str, str]) -> tuple[Columns, Facts]:
    header = Header(table)
    choices = {variable: name for variable, name in columns.items() if variable not in ID_CHOICES}
    recipe = Recipe(header, _chosen([header], choices)[0], of_spectra=True)
    if not recipe.plan.columns:
        return {}, {}
    data, mapping, blanked = recipe.build(table.read(recipe.wanted(), recipe.verbatim()))
    rows = len(next(iter(data.values())))
    counts = {reason: mask.sum() for reason, mask in blanked.items()}
    stars = int(_labelled(data).sum())
    return data, _facts(table, recipe.plan.survey, rows, stars, mapping, {}, counts, recipe.plan.notes)


def read_labels(paths: list[UPath], neighbourhoods: list[UPath], columns: dict[str, str]) -> Labels:
    tables = [open_table(path) for path in paths]
    headers = [Header(table) for table in tables]
    of_labels, of_pairs = [], []
    for table, header, chosen in zip(tables, headers, _chosen(headers, columns), strict=True):
        recipe = Recipe(header, chosen, of_spectra=False)
        if recipe.plan.columns:
            of_labels.append((table, recipe))
        elif all(header.all([name]) for name in ids.NEIGHBOURHOOD[:2]):
            of_pairs.append(table)
        else:
            raise GannError(
                f"{table.path}: no label among {header.listing}; name one, as in --column teff=COLUMN"
            )
    if not of_labels:
        raise GannError(f"{paths[0]}: this table only pairs DR2 and DR3 ids; add --labels with the labels")
    of_pairs += [open_table(path) for path in neighbourhoods]
    pairs = [ids.read_pairs(table) for table in of_pairs]
    neighbourhood = ids.judge_pairs(pairs) if pairs else None
    parts, facts = zip(*(_read(table, recipe, neighbourhood) for table, recipe in of_labels), strict=True)
    used = any(each["mapping"]["source_id"].endswith(TRANSLATED) for each in facts)
    note = "pairs DR2 ids with DR3's" if used else "not used: no table of labels has DR2 ids"
    facts += tuple(
        _facts(table, None, len(dr2), len(np.unique(dr2)), {}, {}, {}, [note])
        for table, (dr2, *_) in zip(of_pairs, pairs, strict=True)
    )
    return Labels(_merge_surveys(parts), _merge_gaia(parts), list(facts))


def _chosen(headers: list[Header], columns: dict[str, str]) -> list[dict[str, str]]:
    """A choice applies to each table that has its column, and one must."""
    chosen: list[dict[str, str]] = [{} for _ in headers]
    for variable, name in columns.items():
        found = [header.named(variable, name) for header in headers]
        if not any(found):
            chosen_column(headers[0], variable, name)  # refuses, and suggests a spelling
        for choices, column in zip(chosen, found, strict=True):
            if column:
                choices[variable] = column
    return chosen


def _read(table: Table, recipe: Recipe, neighbourhood: ids.Neighbourhood | None) -> tuple[Stars, Facts]:
    header, plan = recipe.header, recipe.plan
    column = ids.find_id(header, plan)
    raw = table.read([column, *recipe.wanted()], verbatim=[column, *recipe.verbatim()])
    rows = len(raw[column])
    if not rows:
        raise GannError(f"{table.path}: the table has no rows; check the query or export that made it")
    source_id, origin = read_ids(header, column, raw[column]).clip(0), column
    dropped = {"no Gaia id": int((source_id == 0).sum())}
    if not source_id.any():
        raise GannError(f"{table.path}: {column} is blank in every row; use --column source_id=COLUMN")
    if ids.is_dr2(plan, column, raw[column]):
        if neighbourhood is None:
            raise GannError(
                f"{table.path}: {column} holds Gaia DR2 ids, some of which name another star in DR3; give "
                "Gaia's dr2_neighbourhood table with --neighbourhood, or name a column of DR3 ids with "
                "--column dr3_source_id=COLUMN"
            )
        source_id, unsafe = neighbourhood.translate(source_id)
        dropped, origin = dropped | unsafe, f"{column} {TRANSLATED}"
        if not source_id.any():
            raise GannError(
                f"{table.path}: no id in {column} has a safe match in the neighbourhood table; "
                "query dr2_neighbourhood for these stars"
            )

    data, mapping, blanked = recipe.build(raw)
    if not _labelled(data).any():
        used = ", ".join(plan.columns[name] for name in _main(data) if name in plan.columns)
        raise GannError(
            f"{table.path}: every value of {used} is blank, a sentinel or impossible; "
            f"name a usable column, as in --column {_main(data)[0]}=COLUMN"
        )
    usable = np.flatnonzero((source_id > 0) & _labelled(data))
    kept = usable[_best(source_id[usable], {name: values[usable] for name, values in data.items()})]
    kept = kept[np.argsort(source_id[kept])]
    dropped |= {
        "no label": int(np.count_nonzero(source_id)) - len(usable),
        "repeated star": len(usable) - len(kept),
    }
    counts = {reason: mask[source_id > 0].sum() for reason, mask in blanked.items()}
    mapping = {"source_id": origin} | mapping
    return (
        Stars(source_id[kept], {name: values[kept] for name, values in data.items()}),
        _facts(table, plan.survey, rows, len(kept), mapping, dropped, counts, plan.notes),
    )


def _main(data: Columns) -> list[str]:
    """What the table is for: a survey's labels, or else Gaia's counts and magnitudes."""
    return [name for name in LABELS if name in data] or list(data)


def _labelled(data: Columns) -> np.ndarray:
    return np.any([np.isfinite(data[name]) for name in _main(data)], axis=0)


def _best(source_id: np.ndarray, data: Columns) -> np.ndarray:
    """Of a star's rows: an unflagged one, then that with most labels, then that of the best S/N."""
    nothing = np.zeros(len(source_id))
    missing = np.sum([np.isnan(data[name]) for name in _main(data)], axis=0)
    faults = missing + (len(LABELS) + 1) * data.get("label_flag", nothing)
    return best_rows(source_id, faults, data.get("label_snr", nothing))


def _merge_surveys(parts: tuple[Stars, ...]) -> Stars:
    """A star takes everything from the first table that labels it."""
    surveys = [part for part in parts if any(name in part.data for name in LABELS)]
    if not surveys:
        return Stars()
    source_id, first = np.unique(np.concatenate([part.ids for part in surveys]), return_index=True)
    data = {}
    for name in SURVEY_VARIABLES:
        if any(name in part.data for part in surveys):
            pieces = [part.data.get(name, np.full(len(part.ids), np.nan, np.float32)) for part in surveys]
            data[name] = np.concatenate(pieces)[first]
    return Stars(source_id, data)


def _merge_gaia(parts: tuple[Stars, ...]) -> Stars:
    """Each value comes from the first table that has it."""
    tables = [part for part in parts if any(name in part.data for name in GAIA_VARIABLES)]
    if not tables:
        return Stars()
    source_id = np.unique(np.concatenate([part.ids for part in tables]))
    data: Columns = {}
    for name in GAIA_VARIABLES:
        for part in reversed([part for part in tables if name in part.data]):
            known = np.isfinite(part.data[name])
            if name not in data:
                data[name] = np.full(len(source_id), np.nan, np.float32)
            data[name][np.searchsorted(source_id, part.ids[known])] = part.data[name][known]
    return Stars(source_id, data)


def _facts(
    table: Table,
    survey: str | None,
    rows: int,
    stars: int,
    mapping: dict[str, str],
    dropped: dict[str, Any],
    blanked: dict[str, Any],
    notes: list[str],
) -> Facts:
    return {
        "path": public(table.path),
        "survey": survey,
        "rows_read": rows,
        "stars": stars,
        "mapping": mapping,
        "dropped": {reason: int(count) for reason, count in dropped.items() if count},
        "blanked": {reason: int(count) for reason, count in blanked.items() if count},
        "notes": notes,
    }
