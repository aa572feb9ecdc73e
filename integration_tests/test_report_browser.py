"""The report in a real browser: on a phone, on a desktop and on paper."""

import base64
import os
import re
import shutil
import subprocess

import pandas as pd
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from anchorex_plugin.ir.conditions import Interval
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.features import Number
from tests.handmade import full_explanation, full_reasons, make_explanation, make_rule

from .test_report import marked_up_explanation

FLAGS = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
REPORTS = [full_explanation, full_reasons, marked_up_explanation]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in *FLAGS.split(), "disable-sync", f"user-data-dir={tmp_path_factory.mktemp('profile')}":
        options.add_argument(f"--{flag}")
    if as_root:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


def show(browser, results, folder, width=1280):
    results.to_html(folder / "report.html", examples=3)
    screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    browser.get((folder / "report.html").as_uri())


@pytest.mark.parametrize("width", [390, 1280])
@pytest.mark.parametrize("make", REPORTS)
def test_nothing_is_clipped_or_squeezed(browser, tmp_path, make, width):
    show(browser, make(), tmp_path, width)
    outside = (
        "return [...document.querySelectorAll('body *')].filter(e => e.getBoundingClientRect().right > innerWidth)"
    )
    assert browser.execute_script(f"{outside}.map(e => e.outerHTML.slice(0, 80))") == []
    cells = "return [...document.querySelectorAll('td:has(> code)')].map(e => e.getBoundingClientRect().width)"
    assert min(browser.execute_script(cells)) > 150
    assert browser.find_elements(By.TAG_NAME, "script") == []


def test_an_entry_in_the_list_leads_to_its_card(browser, tmp_path):
    show(browser, full_reasons(), tmp_path, 390)
    browser.find_element(By.LINK_TEXT, "ed").click()
    assert browser.find_element(By.CSS_SELECTOR, ":target h3").text == "who ed: low"


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
@pytest.mark.parametrize("make", REPORTS)
def test_paper_holds_every_number_that_the_screen_does(browser, tmp_path, make):
    show(browser, make(), tmp_path)
    on_screen = browser.find_element(By.TAG_NAME, "body").text
    pdf = browser.execute_cdp_cmd("Page.printToPDF", {"paperWidth": 8.27, "paperHeight": 11.69})["data"]
    done = subprocess.run(["pdftotext", "-", "-"], input=base64.b64decode(pdf), capture_output=True, check=True)
    numbers = re.compile(r"-?\d+\.\d+")
    assert sorted(numbers.findall(done.stdout.decode())) == sorted(numbers.findall(on_screen)) != []


def test_a_right_to_left_name_stays_before_its_test(browser, tmp_path):
    name = "גיל הלקוח"
    rule = make_rule((Interval(name, 18.0, 65.0),), Domain((name,), (Number(name, 0),)), [30])
    show(browser, make_explanation([rule], pd.DataFrame({name: [30]})), tmp_path)
    lefts = browser.execute_script("""
        const walker = document.createTreeWalker(document.querySelector('.premises code'), NodeFilter.SHOW_TEXT);
        const lefts = {}, range = document.createRange();
        for (let node; node = walker.nextNode();)
            for (let i = 0; i < node.length; i++) {
                range.setStart(node, i); range.setEnd(node, i + 1);
                lefts[node.data[i]] = range.getBoundingClientRect().left;
            }
        return lefts""")
    assert lefts["8"] < lefts[name[-1]] < lefts[name[0]] < lefts["6"]
