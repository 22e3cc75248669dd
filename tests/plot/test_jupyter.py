"""Combined charts in a real JupyterLab, which listens on loopback and reaches nothing else."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys

import pytest

from views.made import AWKWARD, awkward

CELLS = [
    "import polars as pl, whyframe as wf; why = pl.read_parquet('why.parquet')",
    "wf.plot.beeswarm(why, top=9) | wf.plot.importance(why)",
    "wf.plot.waterfall(why, 0) & wf.plot.dependence(why, why['feature'][0])",
]


@pytest.fixture
def lab(tmp_path):
    """The address of a notebook, in a server with folders of its own and a dark theme."""
    pytest.importorskip("jupyterlab")
    awkward().write_parquet(tmp_path / "why.parquet")
    blank = {"cell_type": "code", "execution_count": None, "metadata": {}, "outputs": []}
    notebook = {
        "cells": [{**blank, "source": source} for source in CELLS],
        "metadata": {"kernelspec": {"name": "python3", "display_name": "Python 3"}},
        "nbformat": 4,
        "nbformat_minor": 4,
    }
    (tmp_path / "charts.ipynb").write_text(json.dumps(notebook))
    settings = {
        "apputils-extension/themes": {"theme": "JupyterLab Dark"},
        "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
        "notebook-extension/tracker": {"windowingMode": "none"},
    }
    for name, values in settings.items():
        file = tmp_path / "home" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(values))
    folders = (
        *("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"),
        *("JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR"),
    )
    token = secrets.token_hex()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--expose-app-in-browser"),
        *(f"--port={port}", "--ServerApp.port_retries=0"),
        *("--LabApp.extension_manager=readonly", "--LabApp.news_url=None"),
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *options],
        cwd=tmp_path,
        env=os.environ | dict.fromkeys(folders, str(tmp_path / "home")) | {"JUPYTER_TOKEN": token},
        stderr=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            assert any("to stop this server" in line for line in server.stderr)
            yield f"http://127.0.0.1:{port}/lab/tree/charts.ipynb?token={token}"
        finally:
            server.terminate()
            server.communicate()


@pytest.mark.browser
def test_combined_charts_show_offline_and_keep_text_as_text(lab, tmp_path):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, elsewhere = browser.new_page(viewport={"width": 1600, "height": 1700}), []
        page.set_default_timeout(180_000)

        def refuse(route):
            elsewhere.append(route.request.url)
            route.abort()

        page.route(lambda url: not url.startswith(lab.partition("/lab/")[0]), refuse)
        page.goto(lab)
        kernel = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
        page.wait_for_function(f"{kernel}?.status == 'idle'")
        page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        assert page.locator("[data-mime-type$='stderr']").all_inner_texts() == []
        charts = page.locator(".jp-OutputArea-output .marks")
        charts.nth(1).wait_for()
        page.screenshot(path=tmp_path / "lab.png")
        assert elsewhere == []
        assert page.locator(".jp-OutputArea b").count() == 0
        # The first mark of the waterfall that the pointer meets names its step.
        box, tips = charts.nth(1).bounding_box(), set()
        for across in range(0, int(box["width"]), 12):
            for down in (45, 70, 97, 123):
                page.mouse.move(box["x"] + across, box["y"] + down)
                tips.update(page.locator("#vg-tooltip-element td.value").all_text_contents())
        assert any(AWKWARD[0] in tip for tip in tips)
        assert page.locator("#vg-tooltip-element b").count() == 0
