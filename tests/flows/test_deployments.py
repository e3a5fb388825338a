"""A deployment keeps its pause, and runs only its own project."""

from datetime import UTC, datetime

import pytest
from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import FlowRun
from prefect.runner import Runner
from prefect.states import Crashed

from tests.flows.conftest import SOUND
from tests.support.projects import ScratchProject
from tieout.open_project import OpenProject
from tieout_flows import crashes
from tieout_flows.backfill import backfill_flow
from tieout_flows.close import close_flow
from tieout_flows.runtime.parameters import DEPLOYED_PROJECT
from tieout_flows.schedule.timetable import Timetable
from tieout_flows.scheduled import run_schedule, scheduled_flow
from tieout_flows.serving import deployments
from tieout_transforms.problems import UsageError

pytestmark = pytest.mark.usefixtures("prefect_server")

SCHEDULE = '[schedule]\ntimezone = "UTC"\nworking_day = 3\n'
NOW = datetime(2025, 7, 20, tzinfo=UTC)


@pytest.mark.parametrize("switch", ["deployment", "schedule"])
def test_serving_again_neither_resumes_a_paused_schedule_nor_makes_up_its_run(books, switch):
    project = books.configure(SCHEDULE).project
    Timetable.of(project).served(datetime(2025, 6, 10, tzinfo=UTC))

    def serve():
        options = deployments.options(project, scheduled_flow, NOW)
        return Runner().add_flow(scheduled_flow, **options)

    deployment = serve()
    with get_client(sync_client=True) as client:

        def turn(on):
            if switch == "deployment":
                (client.resume_deployment if on else client.pause_deployment)(deployment)
            else:
                (schedule,) = client.read_deployment(deployment).schedules
                client.update_deployment_schedule(deployment, schedule.id, active=on)

        turn(on=False)
        found = client.read_deployment(serve())
        assert (found.paused, found.schedules[0].active) == (switch == "deployment",) * 2
        assert deployments.catch_up(project, deployment, NOW) is None
        turn(on=True)
        assert deployments.catch_up(project, serve(), NOW)


def test_a_deployment_touches_no_other_project_and_joins_no_other_cluster(
    books, tmp_path, webhook, monkeypatch
):
    other = ScratchProject(tmp_path / "other").month(SOUND)
    other.configure(
        f'{SCHEDULE}{webhook.table}[stacks.default]\nsites = [{{ site = "foreign:Site" }}]'
    )
    loaded = other.root / "loaded"
    (other.root / "foreign.py").write_text(f"open({str(loaded)!r}, 'w').close()")
    own, folder = str(books.month(SOUND).root), str(other.root)
    monkeypatch.setenv(DEPLOYED_PROJECT, own)

    span = ("2026-11", "2026-11")
    for flow, given in [(scheduled_flow, ()), (close_flow, span[:1]), (backfill_flow, span)]:
        with pytest.raises(UsageError, match="This deployment runs only"):
            flow(folder, *given)
    with pytest.raises(UsageError, match="DASK_SCHEDULER_ADDRESS"):
        backfill_flow(own, *span, dask=webhook.address.replace("http", "tcp"))
    run = FlowRun(flow_id="0" * 32, parameters={"project": folder}, expected_start_time=NOW)
    crashes.on_crashed(None, run, Crashed())
    assert (loaded.exists(), webhook.received) == (False, [])

    assert close_flow(own, "2026-11").status == "posted"
    with pytest.raises(UsageError):
        _ = other.project
    assert loaded.exists()


@pytest.mark.slow
def test_two_project_files_in_one_folder_never_cross(books, webhook, monkeypatch):
    dev, prod = books.root / "dev.toml", books.root / "prod.toml"
    usual = books.month(SOUND, "2025-06").root / "tieout.toml"
    for path, more in ((dev, ""), (prod, webhook.table)):
        own = f'[ledger]\npath = "{path.stem}"\n[reports]\npath = "{path.stem}-reports"'
        books.configure(SCHEDULE + more + own)
        usual.rename(path)
    books.configure(SCHEDULE + webhook.table)
    projects = [OpenProject.load(path) for path in (usual, dev, prod)]
    assert len(set(map(deployments.name_of, projects))) == 3
    given = [deployments.options(each, close_flow, NOW)["parameters"] for each in projects]
    assert given == [{"project": str(path)} for path in (books.root, dev, prod)]

    monkeypatch.setenv("TIEOUT_PROJECT", str(usual))
    assert close_flow(str(dev), "2025-06").status == "posted"
    Timetable.of(projects[2]).served(datetime(2025, 6, 10, tzinfo=UTC))
    run_schedule(str(prod), NOW)
    assert [len(each.ledger.history().entries) for each in projects] == [0, 1, 1]
    assert [(each["project"], each["text"][:14]) for each in webhook.received] == [
        (str(prod), "project-prod: ")
    ]
    assert [path.parent.name for path in books.root.glob("*/schedule.json")] == ["prod"]
    monkeypatch.setenv(DEPLOYED_PROJECT, str(dev))
    with pytest.raises(UsageError, match="This deployment runs only"):
        close_flow(str(prod), "2025-06")
