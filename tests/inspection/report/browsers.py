"""The system's Chromium and Firefox, driven by Selenium and cut off from the network."""

import shutil

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

PROGRAMS = {
    "chromium": (("chromium", "chromium-browser"), ("chromedriver",)),
    "firefox": (("firefox-esr", "firefox"), ("geckodriver",)),
}
# Left to themselves, both call their makers as they start.
CHROMIUM_FLAGS = [
    "--headless",
    "--no-sandbox",  # The sandbox refuses to run as root, as a container does.
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
FIREFOX_PREFERENCES = {
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "dom.push.connection.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "toolkit.telemetry.enabled": False,
}


def find_programs(name):
    """Return the paths of the browser and its driver by their usual names, or None if absent."""
    paths = {names[0]: map(shutil.which, names) for names in PROGRAMS[name]}
    return {program: next(filter(None, found), None) for program, found in paths.items()}


def start(name, program, driver):
    """Start a browser. Both paths are given, so that Selenium downloads nothing."""
    if name == "chromium":
        options = webdriver.ChromeOptions()
        for flag in CHROMIUM_FLAGS:
            options.add_argument(flag)
        make, service = webdriver.Chrome, webdriver.ChromeService(driver)
    else:
        options = webdriver.FirefoxOptions()
        options.add_argument("--headless")
        for preference in FIREFOX_PREFERENCES.items():
            options.set_preference(*preference)
        make, service = webdriver.Firefox, webdriver.FirefoxService(driver)
    options.binary_location, options.enable_bidi = program, True
    return make(options=options, service=service)


class Tab:
    """A page, as a reader can see and use it. Elements are named by CSS selectors."""

    def __init__(self, driver):
        self.driver, self.complaints = driver, []
        driver.script.add_console_message_handler(self.complaints.append)
        driver.script.add_javascript_error_handler(self.complaints.append)

    def open(self, path):
        self.driver.get(path.as_uri())
        self.wait_until_drawn()

    def wait_until_drawn(self):
        self.wait_for("document.querySelector('main:not([aria-busy])')")

    def wait_for(self, condition):
        WebDriverWait(self.driver, 30, 0.02).until(lambda _: self.run(f"return {condition}"))

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def resize(self, width):
        viewport = {"width": width, "height": 800}
        context = self.driver.current_window_handle
        self.driver.browsing_context.set_viewport(context=context, viewport=viewport)
        self.wait_for(f"innerWidth === {width}")
        # Charts are drawn again in the next frame.
        self.driver.execute_async_script(
            "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))"
        )

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def each(self, selector, expression="element.innerText"):
        script = f"return [...document.querySelectorAll(arguments[0])].map(element => {expression})"
        return self.run(script, selector)

    def text(self, selector):
        return " ".join(self.each(selector)[0].split())

    def rows(self, selector):
        return self.each(f"{selector} tr", "[...element.cells].map(cell => cell.innerText.trim())")

    def press(self, keys):
        self.driver.switch_to.active_element.send_keys(keys)

    def type(self, selector, text):
        self.find(selector).clear()
        self.find(selector).send_keys(str(text))

    def slide(self, selector, value):
        self.run(
            "arguments[0].value = arguments[1];"
            "arguments[0].dispatchEvent(new Event('input', { bubbles: true }))",
            self.find(selector),
            value,
        )
