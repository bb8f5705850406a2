"""How the collective operations differ from each other."""

POINT_TO_POINT = ("send", "recv")
ROOTED = ("broadcast", "reduce", "gather", "scatter")  # some ranks may leave before others arrive
UNEVEN = (*ROOTED, "all_to_all", "send_recv")  # the size may differ from rank to rank

# On n ranks, bus bandwidth is algorithm bandwidth × passes × (n − 1) / n. With 0 passes, the two are equal.
BUS_PASSES = {
    "all_reduce": 2,
    **dict.fromkeys(("all_gather", "reduce_scatter", "all_to_all", "gather", "scatter"), 1),
    **dict.fromkeys(("broadcast", "reduce", "send_recv", *POINT_TO_POINT), 0),
}
