"""The public function `run`."""

from mixspec.options.command import command
from mixspec.options.running import Scheduler, StudyFile, StudyOut
from mixspec.options.types import Report


@command()
def run(study: StudyFile, *, scheduler: Scheduler = None, out: StudyOut = None) -> Report:
    """Run the steps of a study file, and write report.html.

    The whole file is checked first. Each step writes to a folder of its own, and is reused while
    its options, its inputs and its results are unchanged.

    Returns
    -------
    Report
        Its `steps` says which steps ran and which were reused.

    Examples
    --------
    >>> import mixspec
    >>> from pathlib import Path
    >>> _ = Path("herds.toml").write_text('''
    ... [simulate]
    ... cows = 100
    ... [pedigree]
    ... pedigree = "@simulate/pedigree.csv"
    ... ''')
    >>> mixspec.run("herds.toml").steps["result"].tolist()
    ['ran', 'ran']
    """
    import mixspec.workflow.steps as job

    return job.run(study, scheduler=scheduler, out=out)
