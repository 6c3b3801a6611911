"""The main paths in Firefox. Playwright drives only a build of its own, so these use Selenium and geckodriver."""

import os
import shutil
import threading
from unittest import mock

import pytest
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import Firefox, FirefoxOptions, FirefoxService, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

from support import program
from trailsift.engine.demo.history import write_history
from trailsift.engine.report import write_report
from trailsift.engine.report.server import open_server
from trailsift.snapshot import pack

OFFLINE = {"SE_OFFLINE": "true", "SE_AVOID_STATS": "true", "MOZ_CRASHREPORTER_DISABLE": "1"}
QUIET = {
    # The pages are files or on 127.0.0.1, so no name has to resolve.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "toolkit.telemetry.enabled": False,
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "extensions.update.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
}


class Window:
    def __init__(self, driver, downloads):
        self.driver, self.downloads = driver, downloads
        self.until = WebDriverWait(driver, 60, 0.05, [StaleElementReferenceException]).until

    def settle(self):
        ready = "return document.querySelector('#app main') && !document.querySelector('[aria-busy]')"
        self.until(lambda driver: driver.execute_script(ready))
        return self

    def open(self, address):
        self.driver.get(address)
        return self.settle()

    def find(self, selector):
        return self.until(lambda driver: driver.find_element(By.CSS_SELECTOR, selector))

    def click(self, selector):
        self.find(selector).click()
        return self.settle()

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(each => each.innerText)"
        return [" ".join(text.split()) for text in self.driver.execute_script(script, selector)]

    def picture_width(self):
        script = "return arguments[0].decode().then(() => arguments[0].naturalWidth)"
        return self.driver.execute_script(script, self.find(".shot img"))

    def type_query(self, query):
        editor = self.find("#query")
        editor.clear()
        editor.send_keys(query, Keys.CONTROL, Keys.ENTER)
        return self


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    downloads, options = tmp_path_factory.mktemp("downloads"), FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr") or program("firefox")
    options.add_argument("-headless")
    for name, value in (QUIET | {"browser.download.folderList": 2, "browser.download.dir": str(downloads)}).items():
        options.set_preference(name, value)
    with mock.patch.dict(os.environ, OFFLINE), Firefox(options, FirefoxService(program("geckodriver"))) as driver:
        driver.set_window_size(1280, 900)
        yield Window(driver, downloads)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Three runs of one test on three devices, of which one fails."""
    root = tmp_path_factory.mktemp("firefox")
    write_history(root / "sessions", 3, first=6 * 24 + 12, screenshots=True)
    pack(root / "sessions", root / "store", keep_failed="all", jobs=1)
    return root


def assert_the_failed_run_opens(firefox):
    firefox.click("#sections-runs").click("a.cell.failed")
    assert "Screen at failure" in firefox.texts(".entries")[0]
    assert firefox.picture_width() > 0
    assert firefox.click("#tabs-inspect").texts("[role=treeitem]")
    assert firefox.texts("[role=alert]") == []


def test_a_report_has_its_overview_a_filter_and_a_run(firefox, folder):
    firefox.open(write_report(folder / "store", folder / "report", warnings=False, jobs=1).page.as_uri())
    assert "66.7%" in firefox.texts(".figure")
    assert len(firefox.click("#sections-runs").texts("a.cell")) == 3
    Select(firefox.find("#choose-device")).select_by_index(1)
    assert len(firefox.settle().texts("a.cell")) == 1
    firefox.driver.back()
    firefox.until(lambda driver: len(firefox.texts("a.cell")) == 3)
    assert_the_failed_run_opens(firefox)


def test_the_viewer_reads_a_chosen_zip_and_a_linked_one(firefox, folder, viewer, zipped, hosting):
    archive = zipped(folder / "sessions", "shared.zip")
    firefox.open(viewer.as_uri()).find("input[type=file]").send_keys(str(archive))
    firefox.until(lambda driver: len(firefox.texts("a.cell")) == 3)
    assert_the_failed_run_opens(firefox)
    with hosting(archive.parent) as host:
        assert len(firefox.open(f"{viewer.as_uri()}?zip={host}/shared.zip").texts("a.cell")) == 3


def test_a_served_store_has_its_runs_and_sql(firefox, folder):
    with open_server(str(folder / "store"), 0, warnings=False, jobs=1) as server:
        thread = threading.Thread(target=server.run)
        thread.start()
        try:
            assert_the_failed_run_opens(firefox.open(server.url))
            firefox.click("#sections-sql").type_query("SELECT sum(hash(range)) FROM range(1e14::BIGINT)")
            assert firefox.click("#cancel-query").texts(".sql .notice") == ["The query was cancelled."]
            assert firefox.type_query("SELECT nope FROM tools").settle().texts("mark") == ["nope"]
            assert firefox.type_query("SELECT count(*) AS n FROM sessions").settle().texts(".results td") == ["3"]

            firefox.click("[aria-label='Copy CSV']").until(
                lambda driver: firefox.texts("[role=status]").count("Copied.")
            )
            firefox.find("#query").send_keys(Keys.CONTROL, "a", "v")
            assert firefox.find("#query").get_property("value") == "n\n3\n"
            saved = firefox.click("[aria-label='Download CSV']").downloads / "query.csv"
            firefox.until(lambda driver: saved.exists() and saved.read_text() == "n\n3\n")
        finally:
            server.stop()
            thread.join()
