"""Ask and tell, for jobs that the client evaluates."""

from service.auth import guarded_router
from service.models import Ask, Receipt, Tell, Trials
from service.routes import AllJobs

router = guarded_router(prefix="/jobs/{id}", tags=["ask and tell"])


@router.post("/ask")
async def ask(id: str, jobs: AllJobs, request: Ask | None = None) -> Trials:
    """Trials of the present generation that have not been told. The next generation opens when all are."""
    trials = await jobs.ask(id, request or Ask())
    return Trials.model_validate({"trials": trials, "state": jobs.store.get(id).state})


@router.post("/tell")
async def tell(id: str, jobs: AllJobs, told: Tell) -> Receipt:
    """Give the values of trials, in any order. Telling a trial again changes nothing."""
    accepted = await jobs.tell(id, told.trials)
    record = jobs.store.get(id)
    return Receipt(accepted=accepted, state=record.state, progress=record.progress)
