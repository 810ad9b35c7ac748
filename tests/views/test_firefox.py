"""The report in a second engine."""

import io
import shutil

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

from tests.support import require
from wtsne_dask.views.coloring import PALETTE

# Firefox is told to call nobody.
OFFLINE = {
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "app.update.enabled": False,
    "app.normandy.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "browser.region.update.enabled": False,
}


@pytest.fixture
def firefox(monkeypatch):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    driver = shutil.which("geckodriver")
    require(program and driver, "firefox or geckodriver is not on PATH")
    monkeypatch.setenv("SE_OFFLINE", "true")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("-headless")
    for name, value in OFFLINE.items():
        options.set_preference(name, value)
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as browser:
        browser.set_window_size(1280, 900)
        yield browser


def test_search_compare_and_go_back(firefox, swept_report, tmp_path):
    def find(selector):
        return firefox.find_elements(By.CSS_SELECTOR, selector)

    def titles():
        return [title.text for title in find("#units h2")]

    patiently = WebDriverWait(firefox, 60)
    firefox.get(swept_report.as_uri())
    patiently.until(lambda _: find("body[data-ready]"))
    assert find("#opening p")[0].text.startswith("413 units")
    find("#search")[0].send_keys("leipzig stadt", Keys.ENTER)
    find("#compare")[0].click()
    find("#search")[0].send_keys("koeln", Keys.ENTER)
    assert titles() == ["Leipzig, Stadt", "Köln, Stadt"] and "0.0286" in find("#parts")[0].text
    firefox.back()
    patiently.until(lambda _: titles() == ["Leipzig, Stadt"])
    firefox.save_screenshot(tmp_path / "firefox.png")
    pixels = imread(io.BytesIO(find("#plot")[0].screenshot_as_png))[..., :3]
    for color in PALETTE[:3]:
        assert np.isclose(pixels, to_rgb(color), atol=0.01).all(axis=2).sum() > 100
