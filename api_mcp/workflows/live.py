"""Tools that talk to the running API. Their slow, synchronous stages run in threads, so the server keeps answering."""

import asyncio
import gc

from msgspec.structs import replace

from api_mcp.engine import Job, Target, execute, sign_in
from api_mcp.errors import InputError
from api_mcp.model.results import LoginResult, ToolResult
from api_mcp.policy.changes import changes_since
from api_mcp.runner.login import KeptLogins
from api_mcp.workflows.call import Call
from api_mcp.workflows.dry_run import dry_run
from api_mcp.workflows.plans import gather_tests, portable_setup
from api_mcp.workflows.policy import policy_for_audit
from api_mcp.workflows.saved import find_finding, new_run, publish
from api_mcp.workflows.source import save_scan
from api_mcp.workflows.specs import named_spec_file, save_openapi, with_specs
from api_mcp.workflows.watch import Watch
from detectors.base_urls import find_base_urls
from detectors.model import Inventory
from detectors.scan import scan

KEPT_LOGINS = KeptLogins()
"""In memory only, for later calls of this process."""


async def login(call: Call, watch: Watch) -> LoginResult:
    if not call.arguments.roles:
        raise InputError("There is nobody to log in as.", "Give `roles`, or --role ROLE=USER:PASSWORD.")
    watch.progress("scanning")
    target = await asyncio.to_thread(lambda: target_of(call, with_specs(call, scan(call.project))))
    watch.progress("logging in")
    logins = await sign_in(target)
    succeeded = sum(report.ok for report in logins)
    return LoginResult(
        summary=f"Logged in as {succeeded} of {len(logins)}.",
        project=str(call.project),
        logins=logins,
        exit_status=0 if succeeded == len(logins) else 2,
    )


async def run_tests(call: Call, watch: Watch) -> ToolResult:
    """The saved plan runs as it stands, with whatever a person took out of it."""
    return await _test(call, watch, regenerate=False)


async def full_audit(call: Call, watch: Watch) -> ToolResult:
    return await _test(call, watch, regenerate=True)


async def qa_audit(call: Call, watch: Watch) -> ToolResult:
    """Differs from `full_audit` in its reports, which are per role."""
    return await _test(call, watch, regenerate=True)


async def _test(call: Call, watch: Watch, *, regenerate: bool) -> ToolResult:
    arguments, store = call.arguments, call.store
    watch.progress("scanning")
    scanned = await asyncio.to_thread(scan, call.project)
    inventory = await asyncio.to_thread(with_specs, call, scanned)
    policy, problems = await asyncio.to_thread(policy_for_audit, call)
    changes = None
    if arguments.changed and not arguments.finding:
        changes = await asyncio.to_thread(changes_since, arguments.changed, call.project, scanned, inventory, policy)
    watch.progress("planning")
    tests = await asyncio.to_thread(gather_tests, call, inventory, regenerate=regenerate)
    plan, notes, artifacts = tests.plan, tests.notes, tests.artifacts
    notes += changes.notes if changes else []
    if arguments.dry_run:
        plan = changes.narrow(plan, tests.inventory) if changes else plan
        return await asyncio.to_thread(dry_run, call, tests.inventory, plan, notes)

    target = await asyncio.to_thread(target_of, call, tests.inventory)
    earlier = await asyncio.to_thread(store.last_results, whole=False)
    finding = (await asyncio.to_thread(find_finding, store, arguments.finding))[1] if arguments.finding else None
    run = replace(new_run(call, watch.run_id), notes=notes, problems=problems, replayed=arguments.finding)
    run.setup = portable_setup(call, tests)
    run = await execute(
        Job(
            **vars(target),
            run=run,
            plan=plan,
            flows=tests.flows,
            previous=earlier,
            policy=policy,
            changes=changes,
            finding=finding,
            progress=watch.progress,
            stop=watch.stop,
        )
    )

    watch.progress("writing reports")
    gc.collect()  # the raw answers are held in cycles, and the reports need their memory
    result = await asyncio.to_thread(publish, run, store, arguments.formats, earlier)
    if regenerate:
        artifacts.append(await asyncio.to_thread(save_openapi, call, tests.inventory, run.observed))
        artifacts += await asyncio.to_thread(save_scan, call, scanned)
    return replace(result, artifacts=[*result.artifacts, *artifacts])


def target_of(call: Call, inventory: Inventory) -> Target:
    settings = call.arguments
    named_urls = [settings.spec] if "spec" in call.given else []
    if settings.login and "login" in call.given:
        named_urls.append(settings.login.url)
    return Target(
        project=call.project,
        inventory=inventory,
        settings=replace(
            settings,
            base_url=settings.base_url or _detected_base_url(call),
            spec="" if named_spec_file(call) else settings.spec,
        ),
        host_named="baseUrl" in call.given,
        named_urls=named_urls,
        kept=KEPT_LOGINS,
    )


def _detected_base_url(call: Call) -> str:
    candidates = find_base_urls(call.project)
    if not candidates:
        raise InputError(f"{call.project} does not say where its API runs.", "Give baseUrl, or --base-url.")
    return candidates[0].url
