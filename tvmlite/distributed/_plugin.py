"""Keeping a module on every worker of a cluster.

A future would not do: the scheduler drops all copies of a result but one between computations, and each
computation would begin by sending the weights again. It gives a plugin to each worker once, late ones too.
"""

from distributed import WorkerPlugin

from tvmlite.distributed._shipping import Shipment


class KeptModule(WorkerPlugin):
    idempotent = True

    def __init__(self, shipment: Shipment) -> None:
        self.shipment = shipment
