"""`gann spectra`. Each command is one call to a workflow."""

from typing import Any

import click

import gann_dist
from gann_dist.cli.options import computes, typed
from gann_dist.spectra.grid.settings import GridSettings
from gann_dist.spectra.map.settings import MapSettings
from gann_dist.spectra.settings import EvaluateSettings, ImportanceSettings, IngestSettings, TrainSettings


@click.group()
def spectra() -> None:
    """Estimate Teff, log g, [Fe/H] and [alpha/Fe] from Gaia XP spectra (Gavel et al. 2021)."""


@spectra.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--out", required=True, metavar="STORE", help="The Zarr store to write.")
@computes(IngestSettings)
def ingest(files: tuple[str, ...], out: str, **options: Any) -> None:
    """Turn files of XP spectra, or folders of them, into a spectra store."""
    click.echo(gann_dist.ingest_spectra(files, out, **typed(options)))


@spectra.command()
@click.argument("store")
@click.option("--out", required=True, metavar="RUN", help="The folder for the report, metrics and estimates.")
@computes(TrainSettings)
def cv(store: str, out: str, **options: Any) -> None:
    """Cross-validate a model on the labelled stars."""
    click.echo(gann_dist.cross_validate_spectra(store, out, **typed(options)))


@spectra.command()
@click.argument("store")
@click.option("--out", required=True, metavar="MODEL", help="The folder for the model.")
@computes(TrainSettings)
def train(store: str, out: str, **options: Any) -> None:
    """Train a model on all the labelled stars."""
    click.echo(gann_dist.train_spectra(store, out, **typed(options)))


@spectra.command()
@click.argument("trained", metavar="MODEL")
@click.argument("store")
@click.option("--out", required=True, metavar="TABLE", help="Ends in .fits, .parquet, .csv, .ecsv or .zarr.")
@computes()
def predict(trained: str, store: str, out: str, **options: Any) -> None:
    """Estimate every spectrum of a store, and write a report beside the estimates."""
    click.echo(gann_dist.predict_spectra(trained, store, out, **typed(options)))


@spectra.command()
@click.argument("trained", metavar="MODEL")
@click.argument("store")
@click.option("--out", required=True, metavar="RUN", help="The folder for the report, metrics and estimates.")
@computes(EvaluateSettings)
def evaluate(trained: str, store: str, out: str, **options: Any) -> None:
    """Compare a model's estimates with a store's labels."""
    click.echo(gann_dist.evaluate_spectra(trained, store, out, **typed(options)))


@spectra.command()
@click.argument("models", metavar="MODELS...", nargs=-1, required=True)
@click.option("--out", required=True, metavar="STORE", help="The Zarr store to write.")
@computes(GridSettings)
def grid(models: tuple[str, ...], out: str, **options: Any) -> None:
    """Pass model spectra through extinction and Gaia's instrument, into a spectra store."""
    click.echo(gann_dist.grid_spectra(models, out, **typed(options)))


@spectra.command()
@click.argument("trained", metavar="MODEL")
@click.argument("store")
@click.option("--out", required=True, metavar="RUN", help="The folder for the report and its table.")
@computes(ImportanceSettings)
def importance(trained: str, store: str, out: str, **options: Any) -> None:
    """Find the wavelengths that a model relies on, by permutation."""
    click.echo(gann_dist.spectra_importance(trained, store, out, **typed(options)))


@spectra.command("map")
@click.argument("estimates", metavar="TABLE")
@click.option(
    "--positions", required=True, multiple=True, metavar="TABLE", help="Or a folder. Repeat for more."
)
@click.option("--out", required=True, metavar="RUN", help="The folder for the report and its tables.")
@computes(MapSettings)
def map_(estimates: str, positions: tuple[str, ...], out: str, **options: Any) -> None:
    """Map giants' estimates over the Galaxy, and compare Gaia-Enceladus with the rest."""
    click.echo(gann_dist.map_spectra(estimates, positions, out, **typed(options)))
