<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="0" failures="1" skipped="0" tests="3" time="21.362" timestamp="2026-12-27T11:53:13.456183+00:00" hostname="ci"><testcase classname="tests.test_shop.TestCart" name="test_pays[chromium]" time="15.524"><properties><property name="playwright_screenshot" value="test-results/tests-test-shop-py-testcart-test-pays-chromium/test-failed-1.png" /><property name="playwright_trace" value="test-results/tests-test-shop-py-testcart-test-pays-chromium/trace.zip" /></properties><failure message="AssertionError: Locator expected to have text 'Paid'&#10;Actual value: Something went wrong &#10;Call log:&#10;  - Expect &quot;to_have_text&quot; get_by_role(&quot;status&quot;) with timeout 1500ms&#10;  - waiting for get_by_role(&quot;status&quot;)&#10;    12 × locator resolved to &lt;p role=&quot;status&quot;&gt;Something went wrong&lt;/p&gt;&#10;       - unexpected value &quot;Something went wrong&quot;&#10;&#10;Aria snapshot:&#10;- status: Something went wrong">self = &lt;test_shop.TestCart object at 0x7ff9d88a9710&gt;
page = &lt;Page url='http://127.0.0.1:42529/'&gt;

    def test_pays(self, page):
        print("paying")
        page.goto("/")
        page.get_by_role("button", name="Pay").click()
&gt;       expect(page.get_by_role("status")).to_have_text("Paid", timeout=1500)
E       AssertionError: Locator expected to have text 'Paid'
E       Actual value: Something went wrong 
E       Call log:
E         - Expect "to_have_text" get_by_role("status") with timeout 1500ms
E         - waiting for get_by_role("status")
E           12 × locator resolved to &lt;p role="status"&gt;Something went wrong&lt;/p&gt;
E              - unexpected value "Something went wrong"
E       
E       Aria snapshot:
E       - status: Something went wrong

tests/test_shop.py:7: AssertionError</failure></testcase><testcase classname="tests.test_shop" name="test_signs_in[chromium]" time="4.247"><properties><property name="playwright_trace" value="test-results/tests-test-shop-py-test-signs-in-chromium/trace.zip" /></properties></testcase><testcase classname="tests.test_shop" name="test_adds" time="0.989" /></testsuite></testsuites>