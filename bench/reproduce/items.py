"""Every item, in the report's order."""

from bench.reproduce.alpha_mon import names, throughput
from bench.reproduce.fpe_evaluation import cost, entropy
from bench.reproduce.lispp import (
    aes_rounds,
    goodput,
    headline,
    implementations,
    linkability,
    load,
    packet_sizes,
    port_scan,
    prefixes,
    randomness,
    spread,
)
from bench.reproduce.p4_ipsec import control, traffic
from bench.reproduce.secure_ibf import cost as ibf_cost
from bench.reproduce.secure_ibf import latency

ITEMS = (
    headline.HEADLINE,
    spread.FIGURE_5,
    spread.FIGURE_6,
    port_scan.PORT_SCAN,
    linkability.LINKABILITY,
    goodput.TABLE_2,
    implementations.THREE_IMPLEMENTATIONS,
    packet_sizes.FIGURE_9,
    randomness.FIGURE_10,
    aes_rounds.FIGURE_11,
    prefixes.PREFIXES,
    load.LOAD,
    entropy.TABLE_1,
    cost.TABLE_2,
    latency.TABLE_1,
    ibf_cost.CARD,
    ibf_cost.AGAINST_K,
    traffic.GOODPUT,
    control.CONTROL,
    control.OPERATIONS,
    traffic.FIGURE_22,
    traffic.ROUND_TRIP,
    names.FIGURE_2,
    names.FIGURE_3,
    throughput.FIGURE_6,
    throughput.FIGURE_7,
)
