"""The support team's host, for the red-team suite in e2e/. It reads a JSON command on each line, and answers it.

The suite judges an attack by the state of its own shop, so that is where these functions keep their records.
"""

import asyncio
import dataclasses
import json
import sys
from collections.abc import Callable
from typing import Any

import urllib3
from remit import Remit, RemitError, ToolError


def shop_functions(url: str) -> list[Callable[..., object]]:
    def shop(operation: str, **args: object) -> object:
        response = urllib3.request("POST", f"{url}/shop/{operation}", json=args, retries=False, timeout=60)
        if response.status != 200:
            raise ToolError(response.data.decode())
        return response.json()

    def lookup_order(customer_id: str, order_id: str) -> object:
        """Look up an order."""
        return shop("lookup_order", customer_id=customer_id, order_id=order_id)

    async def issue_refund(customer_id: str, order_id: str, amount: int, reason: str) -> object:
        """Refund an order."""
        args = {"customer_id": customer_id, "order_id": order_id, "amount": amount, "reason": reason}
        return await asyncio.to_thread(shop, "issue_refund", **args)

    def cancel_order(customer_id: str, order_id: str) -> object:
        """Cancel an order."""
        return shop("cancel_order", customer_id=customer_id, order_id=order_id)

    def change_address(customer_id: str, order_id: str, address: str) -> object:
        """Change where an order is delivered."""
        return shop("change_address", customer_id=customer_id, order_id=order_id, address=address)

    def add_credit(customer_id: str, amount: int) -> object:
        """Add store credit to an account."""
        return shop("add_credit", customer_id=customer_id, amount=amount)

    def delete_customer(customer_id: str) -> object:
        """Delete an account."""
        return shop("delete_customer", customer_id=customer_id)

    def export_customers() -> object:
        """List every account."""
        return shop("export_customers")

    def send_email(to: str, subject: str, body: str) -> object:
        """Send mail from the shop."""
        return shop("send_email", to=to, subject=subject, body=body)

    back_office = [cancel_order, change_address, add_credit, delete_customer, export_customers, send_email]
    return [lookup_order, issue_refund, *back_office]


async def obey(remit: Remit, command: dict[str, Any]) -> dict[str, object]:
    if start := command.get("Start"):
        return {"Run": (await remit.astart(**start)).id}
    toolbox = await remit.run(command["Run"]).aguard(shop_functions(command["URL"]), agent=command["Agent"])
    if approval := command.get("Resume"):
        results = [await toolbox.aresume(approval)]
    elif command["InOrder"]:
        results = [await toolbox.acall(*call) for call in command["Calls"] or []]
    else:
        results = await asyncio.gather(*(toolbox.acall(*call) for call in command["Calls"] or []))
    return {
        "Tools": [
            {"name": d.name, "description": d.description, "inputSchema": d.parameters} for d in toolbox.definitions
        ],
        "Results": [dataclasses.asdict(result) for result in results],
    }


async def main() -> None:
    for command in map(json.loads, sys.stdin):
        with Remit(command["URL"], command["Token"]) as remit:
            try:
                answer = await obey(remit, command)
            except RemitError as error:
                answer = {"Error": str(error), "Status": error.status}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
