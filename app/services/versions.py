"""Models and their versions: adding, showing, exporting and deleting."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from app.errors import Conflict
from app.learning.reports.joint import target_cards
from app.models import Alias, AliasMove, Evaluation, Job, Model, Version
from app.models.base import now
from app.models.jobs import ACTIVE
from app.schemas.common import Page
from app.schemas.models import ModelOut, VersionOut
from app.services import records, registry
from app.services.context import Context
from app.services.jobs import Download
from app.services.paging import Paging, page


def add(session: Session, version: Version) -> None:
    """Gives the version its model's next number. The model is made if need be, and stays locked."""
    revision = registry.next_revision(session)
    model = session.get(Model, version.model) or Model(name=version.model, last_number=0)
    model.created_at, model.revision = model.created_at or now(), revision
    version.number = model.last_number = model.last_number + 1
    for row in (model, version):
        session.add(row)
        session.flush()


def list_models(context: Context, paging: Paging) -> Page[ModelOut]:
    with context.db.read() as session:
        query = select(Model).where(Model.created_at.is_not(None))
        names = page(session, query, Model.name, paging, lambda model: model.name, descending=False)
        return Page(items=_show_models(session, names.items), next=names.next)


def get_model(context: Context, name: str) -> ModelOut:
    with context.db.read() as session:
        return _show_models(session, [registry.find_model(session, name).name])[0]


def _show_models(session: Session, names: Sequence[str]) -> list[ModelOut]:
    aliases: dict[str, dict[str, int]] = defaultdict(dict)
    pointers = select(Alias.model, Alias.name, Version.number).join(Version).where(Alias.model.in_(names))
    for model, alias, number in session.execute(pointers.order_by(Alias.name)):
        aliases[model][alias] = number
    counted = select(Model.name, Model.created_at, func.count(), func.max(Version.number)).join(Version)
    rows = session.execute(counted.where(Model.name.in_(names)).group_by(Model.name).order_by(Model.name))
    return [
        ModelOut(name=name, created_at=created_at, versions=count, latest=latest, aliases=aliases[name])
        for name, created_at, count, latest in rows
    ]


def delete_model(context: Context, name: str) -> None:
    with registry.changing(context) as session:
        model = registry.lock_model(session, name)
        if job_id := session.scalar(select(Job.id).where(Job.state.in_(ACTIVE), Job.model == name).limit(1)):
            raise Conflict("model_in_use", f"The job {job_id} needs this model. Cancel it, or wait until it ends.")
        for table in (Alias, AliasMove):
            session.execute(delete(table).where(table.model == name))
        folders = _remove(session, session.scalars(select(Version.id).where(Version.model == name)).all())
        model.created_at = model.traffic = model.monitoring = None
    context.storage.discard(*folders)


def list_versions(context: Context, model: str, paging: Paging) -> Page[VersionOut]:
    with context.db.read() as session:
        query = select(Version).where(Version.model == registry.find_model(session, model).name)
        aliases = _aliases(session, model)
        return page(session, query, Version.number, paging, lambda version: _show(version, aliases))


def get_version(context: Context, model: str, choice: str) -> VersionOut:
    ref = context.snapshot.current(model, choice)
    with context.db.read() as session:
        return _show(records.find(session, Version, ref.id), _aliases(session, model))


def export(context: Context, model: str, choice: str) -> Download:
    ref = context.snapshot.current(model, choice)
    return Download(context.storage.open(ref.bundle_key), f"{ref.model}-{ref.number}.zip", "application/zip")


def delete_version(context: Context, model: str, choice: str) -> None:
    ref = context.snapshot.current(model, choice)
    with registry.changing(context) as session:
        split = registry.lock_model(session, model).traffic
        if split and ref.number in split.versions.values():
            message = f"Version {ref.number} is a canary or a shadow. End that first, at /models/{model}/traffic."
            raise Conflict("version_in_use", message)
        if aliases := _aliases(session, model)[ref.id]:
            message = f"Version {ref.number} takes the traffic of {', '.join(aliases)}."
            raise Conflict("version_in_use", f"{message} Move the alias first, or delete the whole model.")
        folders = _remove(session, [ref.id])
    context.storage.discard(*folders)


def _remove(session: Session, version_ids: Collection[str]) -> list[str]:
    """Returns the folders of the versions and of their evaluations, which go with them."""
    evaluations = session.scalars(select(Evaluation.id).where(Evaluation.version_id.in_(version_ids))).all()
    versions = [records.remove(session, Version, version_id) for version_id in version_ids]
    return [*(version.folder for version in versions), *map(Evaluation.folder_of, evaluations)]


def _aliases(session: Session, model: str) -> dict[str, list[str]]:
    by_version = defaultdict(list)
    for alias in session.scalars(select(Alias).where(Alias.model == model).order_by(Alias.name)):
        by_version[alias.version_id].append(alias.name)
    return by_version


def _show(version: Version, aliases: dict[str, list[str]]) -> VersionOut:
    stored = {**vars(version), **vars(version.card), "targets": target_cards(version.card)}
    return VersionOut.model_validate(stored | {"version": version.number, "aliases": aliases[version.id]})
