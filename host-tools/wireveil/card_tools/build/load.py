"""`make load`: hands a built image to the card's run-time environment."""

from wireveil.card_tools.build import sdk
from wireveil.card_tools.build.options import Options
from wireveil.card_tools.build.products import Products
from wireveil.common.errors import WireveilError
from wireveil.device.card.rtecli import Service

_LOAD_SECONDS = 300


def load(options: Options) -> None:
    products = Products(options.output)
    sdk.require(options.sdk, sdk.RTECLI)
    wanted = products.ports()
    service = Service(options.sdk / sdk.RTECLI, options.rte_host, options.rte_port)
    service.run("status", fix="start nfp-sdk6-rte, or say where it is with RTE_HOST and RTE_PORT")
    service.run(
        *("design-load", "-f", products.firmware, "-p", products.design, "-c", products.rules),
        fix="if it names a table or a field, suspect assumption `rule-names`; if a port, "
        "`port-numbers`. Otherwise check SKU and PLATFORM, and the driver's nfp_dev_cpp=1",
        seconds=_LOAD_SECONDS,
    )
    try:
        present = [port["port"] for port in service.ports()]
    except WireveilError as error:
        raise WireveilError(
            f"{error}\nThe image is loaded, but its ports are unchecked (assumption `port-list`)."
        ) from None
    for option, number in wanted.items():
        if f"p{number}" not in present:
            raise WireveilError(
                f"assumption `port-numbers` failed: the image has {option}={number}, but the "
                f"card's ports are: {', '.join(present) or 'none'}\n"
                f"Run `make firmware load {option}=N`, for port pN."
            )
    state = "has its keys built in" if options.paper else "drops every frame until it is given keys"
    print(f"Loaded {products.firmware}. It {state}.")
