"""Reservations declared by hand, for an identity that may not list them."""

from datetime import datetime
from typing import Annotated, Literal, Self

from dateutil.relativedelta import relativedelta
from pydantic import BeforeValidator, Field, model_validator

from ptu_agent.config.values import Moment, Name, NameList, Section
from ptu_collectors.azure.skus import parse_deployment_type
from ptu_domain.resources import DeploymentType, Reservation, Scope, ScopeKind, Term

TERM_LENGTHS = {Term.MONTH: relativedelta(months=1), Term.YEAR: relativedelta(years=1)}


class DeclaredReservation(Section):
    id: Name
    deployment_type: Annotated[DeploymentType, BeforeValidator(lambda name: parse_deployment_type(str(name)))]
    units: Annotated[int, Field(gt=0)]
    term: Annotated[Literal["P1M", "P1Y"], BeforeValidator(lambda term: str(term).upper())]
    start: Moment
    end: Moment | None = None
    renews: bool = False
    location: Name = ""
    subscriptions: NameList = ()
    resource_group: Name | None = None
    price: Annotated[float, Field(gt=0)] | None = None  # paid per PTU for one term

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.deployment_type != DeploymentType.GLOBAL and not self.location:
            raise ValueError("add `location`: only a Global reservation covers every region")
        if self.resource_group and len(self.subscriptions) != 1:
            raise ValueError("a `resource_group` needs exactly one id under `subscriptions`")
        if self.end and self.end <= self.start:
            raise ValueError("`end` must come after `start`")
        return self

    def as_fact(self, now: datetime) -> Reservation:
        terms = 1
        while self.renews and self.start + TERM_LENGTHS[Term(self.term)] * terms <= now:
            terms += 1
        return Reservation(
            id=self.id,
            name=self.id,
            sku="declared",
            deployment_type=self.deployment_type,
            location=self.location.replace(" ", ""),
            units=self.units,
            term=Term(self.term),
            scope=self._scope(),
            starts_at=self.start,
            ends_at=self.end or self.start + TERM_LENGTHS[Term(self.term)] * terms,
            renews=self.renews,
        )

    def _scope(self) -> Scope:
        if self.resource_group:
            return Scope(ScopeKind.RESOURCE_GROUP, self.subscriptions, self.resource_group)
        if not self.subscriptions:
            return Scope(ScopeKind.SHARED)
        kind = ScopeKind.SUBSCRIPTION if len(self.subscriptions) == 1 else ScopeKind.MANAGEMENT_GROUP
        return Scope(kind, self.subscriptions)
