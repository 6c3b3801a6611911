"""`mask`, `cause`, `route` and the GraphQL operation: what comes together, and what stays apart."""

import json
import random
import string

import pytest

from trailsift.engine.sql import duck
from trailsift.engine.sql.macros import MACROS
from trailsift.engine.sql.masking import outline_sql
from trailsift.snapshot.graphql import operation_of, operation_sql
from trailsift.surveys.records.routes import route_of

BASE62 = string.ascii_letters + string.digits


@pytest.fixture(scope="module")
def each():
    """The value of an expression over `x`, for each of some texts."""
    with duck.connect() as connection:
        for macro in MACROS:
            if not macro.tables:
                connection.execute(f"CREATE MACRO {macro.signature} AS {macro.sql}")

        def values(expression, texts):
            rows = """SELECT unnest(from_json(?, '["VARCHAR"]')) AS x"""
            found = connection.execute(f"SELECT {expression} FROM ({rows})", [json.dumps(list(texts))]).fetchall()
            return [value for (value,) in found]

        yield values


ALIKE = {
    "Charge ch_<n> was declined": ["Charge ch_3NqLxKAbCdEfGh was declined", "Charge ch_PzRtWQwErTyUi was declined"],
    "Lost <n>": [
        *("Lost -4", "Lost +1.5e-3", "Lost 1,204", "Lost 0x7F", "Lost cafebab", "Lost 01ARZ3NDEKTSV4RRFFQ69G5FAV"),
        *("Lost 3f2c1a9e-8b7d-4c6e-beef-2a3b4c5d6e7f", "Lost dGhpcyBpcy+hIHRlc3Q/Lg==", "Lost tmpk_wzqhxa"),
        *("Lost 950ms", "Lost 1.02 s", "Lost 2 minutes", "Lost 1m30s", "Lost <1 sec", "Lost 1190 bytes (1.16 KB)"),
        *("Lost 1, 2, 3", "Lost 00:02"),
    ],
    "Due <time>.": [
        *("Due Mon, 05 Oct 2026 10:00:00 GMT.", "Due Fri Jun  7 20:55:06 2005.", "Due 2026-01-02T10:11:12.5+01:00."),
        *("Due October 5th, 2026 at 3:04 PM.", "Due 05/Oct/2026:10:00:00 +0000.", "Due 1/2/2026.", "Due 9:41 am."),
    ],
    "Cannot open '<path>': gone": [
        f"Cannot open '{path}': gone"
        for path in (
            *("/tmp/tmpk_wzqhxa/a.png", "~/a", "../b/c", "src/cart.ts:12:3", r"C:\Program Files (x86)\App\a.dll"),
            "/Users/ada/Library/Application Support/b.db",
        )
    ],
    "No route to <host>.": [
        f"No route to {host}."
        for host in (
            *("10.0.2.2", "/10.0.2.2:443", "api.shop.com/10.0.2.2:443", "db-7.ci.example:5432", "shop.co.uk"),
            *("localhost:3000", "[::1]:80", "fe80::1%en0", "2001:db8:0:0:0:0:2:1", "00:1A:2b:33:44:55"),
        )
    ],
    "No account for <email>": ["No account for qa+kxwpt@shop.example", "No account for a.b@c.org"],
    "Blocked (<url>)": ["Blocked (https://a.example/b?c=d)", "Blocked (ws://10.0.0.1:80)"],
    "View a.B@<n> is detached": ["View a.B@1f3c9a2 is detached", "View a.B@face is detached"],
    "Invalid user <n>, requestId=<n>": ["Invalid user ada, requestId=abc", "Invalid user root, requestId=x-y"],
    "GET /carts/<n> returned 503": ["GET /carts/12 returned 503", "GET https://a.example/carts/9f3a?b=c returned 503"],
}
UNCHANGED = [
    *("Request failed with HTTP 404", "Request failed with HTTP 500", "Request failed with status code 429"),
    *("exit status 2", "exited with code 137", "[Errno 111] Connection refused", "killed by signal 9"),
    *("Error Domain=NSURLErrorDomain Code=-1001", "HRESULT = 0x80004005", "ORA-00942", "502 Bad Gateway"),
    *("java.net.SocketException", "Http2StreamException", "S3Exception", "net::ERR_CONNECTION_REFUSED"),
    *("getByRole('button', { name: /submit/i })", "//form/div/button[@id='pay']", "com.shop:id/pay_button"),
    *("Cannot invoke user.id() on application/json", "XMLHttpRequest toHaveURL getUserById", "May I sign in"),
]


def test_what_varies_is_masked(each):
    texts = [text for texts in ALIKE.values() for text in texts]
    assert each("mask(x)", texts) == [masked for masked, texts in ALIKE.items() for _ in texts]


def test_what_names_a_cause_is_kept(each):
    assert each("mask(x)", [*UNCHANGED, "", None]) == [*UNCHANGED, "", None]
    compared = ["Expected: 200 Received: 503", "Expected: 200 Received: 404", "assert 503 == 200", "assert 404 == 200"]
    assert len(set(each("mask(x)", compared))) == 4


@pytest.mark.parametrize("alphabet", [BASE62, string.ascii_lowercase + string.digits, string.hexdigits[:16]])
def test_nearly_every_random_id_is_found(each, alphabet):
    pick = random.Random(1)
    ids = ["cus_" + "".join(pick.choices(alphabet, k=14)) for _ in range(1000)]
    assert each("mask(x)", ids).count("cus_<n>") >= 980
    assert each("route(x)", ids).count("{id}") >= 980


CAUSES = {
    'Element not found: "Pay"': [
        "xyz.block.trailblaze.exception.TrailblazeException: Failed to run recording for prompt step (step 1 of 4):\n"
        f"  prompt: {'Open the basket. ' * 40}\n  recorded tools: tap, tap\n  failed tool: tap\n"
        '  failure: Element not found: "Pay"\n  (fatal tool error — self-heal skipped)\n\tat a.B.c(B.kt:1)',
        "Trail run failed: Failed to run recording for prompt step: prompt: Pay recorded tools: tap "
        'failed tool: tap failure: Element not found: "Pay"',
        'Element not found: "Pay"\n\nPossible causes:\n- Element selector may be incorrect',
    ],
    "No such button": [
        'Failed to successfully run prompt with AI (step 1 of 1) {\n"step": "Pay"\n}\nStatus Type: a.Failure$Failed\n'
        'Status: {\n"llmExplanation": "No such button"\n}\n'
    ],
    "TimeoutError: locator.click: Timeout 500ms exceeded. waiting for getByText('Pay')": [
        "TimeoutError: locator.click: Timeout 500ms exceeded.\nCall log:\n"
        "\x1b[2m  - waiting for getByText('Pay')\x1b[22m\n  2 × retrying click action\n\n    at /a/b.ts:1:2"
    ],
    "expect(locator).toBeVisible() failed Locator: getByText('Paid') Expected: visible": [
        "Error: expect(locator).toBeVisible() failed\r\n\r\nLocator: getByText('Paid')\r\nExpected: visible\r\n\r\n"
        "Call log:\r\n  - waiting for getByText('Paid')"
    ],
    "a.Wrapped: save failed Caused by: java.io.IOException: Disk full": [
        "a.Wrapped: save failed\n\tat a.B.c(B.java:1)\nCaused by: a.Middle: no\n\tat a.B.d(B.java:2)\n\t... 3 more\n"
        "Caused by: java.io.IOException: Disk full\n\tat a.B.e(Native Method)\n"
    ],
    "NoMatchingViewException: No views in hierarchy found matching: with id: a:id/pay": [
        "NoMatchingViewException: No views in hierarchy found matching: with id: a:id/pay\n\n"
        "View Hierarchy:\n+>DecorView{id=-1, visibility=VISIBLE}"
    ],
    "XCTAssertTrue failed - no total": [
        "/src/CartTests.swift:42: error: -[Shop.CartTests testTotal] : XCTAssertTrue failed - no total",
        "XCTAssertTrue failed - no total (CartTests.swift:42)",
    ],
    "KeyError: 'total'": [
        "def test():\n>       a()\nE       OSError: first\n\nDuring handling of the above exception:\n\n"
        ">       b()\nE       KeyError: 'total'\n\ntest_a.py:3: KeyError",
        "Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\n    b()\nKeyError: 'total'\n",
    ],
    "assert 1 == 2": ["assert 1 == 2\n +  where 1 = total()"],
    "expect(received).toBe(expected) Expected: 2 Received: 1": [
        "  ● cart › adds\n\nError: expect(received).toBe(expected) // Object.is equality\n\n"
        "Expected: 2\nReceived: 1\n\n"
        "    3 | test('adds', () => {\n  > 4 |   expect(1).toBe(2)\n      |             ^\n"
        "    at Object.<anonymous> (a.js:4:1)"
    ],
    "Should be true": [
        "=== RUN   TestCart\n    cart_test.go:12: Should be true\n--- FAIL: TestCart (0.00s)",
        "    cart_test.go:9: \n        \tError Trace:\t/a/cart_test.go:9\n        \tError:      \tShould be true\n"
        "        \tTest:       \tTestCart\n",
    ],
    "panic: no cart": ["--- FAIL: TestCart (0.00s)\npanic: no cart [recovered]\n\ngoroutine 7 [running]:\na.b()"],
    "at a.B.c(B.java:1)": ["\n\tat a.B.c(B.java:1)\n"],
    "": ["", "\n"],
    None: [None],
}


def test_the_cause_is_taken_from_where_the_runner_puts_it(each):
    messages = [message for messages in CAUSES.values() for message in messages]
    assert each("cause(x)", messages) == [cause for cause, messages in CAUSES.items() for _ in messages]


def test_a_long_message_is_cut_at_the_same_word_whatever_its_ids(each):
    messages = [f"Order {number} failed: " + "and so on " * 100_000 for number in (1, 123456789)]
    [masked] = set(each("mask(cause(x))", messages))
    assert len(masked.split()) == 80
    assert each("len(mask(x)) <= 10000 AND len(cause(x)) <= 2000", ["z-" * 500_000]) == [True]


def test_an_outline_masks_as_its_text_does(each):
    pick = random.Random(2)
    texts = [text for texts in (*ALIKE.values(), *CAUSES.values(), UNCHANGED) for text in texts if text]
    words = [word for text in texts for word in text.split()]
    texts += [" ".join(pick.choices(words, k=4)) for _ in range(2000)]
    texts += ["".join(pick.choice(string.digits) if c.isdigit() else c for c in text) for text in texts]
    outline = outline_sql("x")
    differing = f"CASE WHEN mask(x) <> mask({outline}) OR mask(cause(x)) <> mask(cause({outline})) THEN x END"
    assert set(each(differing, texts)) == {None}
    assert len(set(each(outline, [f"Timed out after {ms} ms for {ms**5:x}" for ms in range(1000, 2000)]))) == 1


ROUTES = {
    "/v1/customers/cus_NffrFeUfNVxHib/charge": "/v1/customers/{id}/charge",
    "/v1/intents/pi_test_aKqZmWxRtB/V1StGXR8_ZjdHiB-myTaa": "/v1/intents/{id}/{id}",
    "/v1/orders/12345:cancel": "/v1/orders/{id}:cancel",
    "/v1/orders/ord_7:refund": "/v1/orders/{id}:refund",
}
NAMES = (
    "/v1beta1/things:batchGet/payment_methods/create-checkout-session/getUserById/GetOAuth2Token/html2canvas"
    "/listS3Buckets/ListObjectsV2/3dsecure/getHTMLContent"
)


def test_a_route_has_no_ids_and_keeps_its_names(each):
    assert each("route(x)", [*ROUTES, NAMES]) == [*ROUTES.values(), NAMES]


def test_routes_are_the_same_in_python_and_sql(each):
    pick = random.Random(3)
    pieces = [*"///__--::.@é\n12", "cus_", ":cancel", "get", "User", "Id", "HTML", "V2", "Auth", "canvas", "v1beta"]

    def piece():
        return pick.choice(pieces) if pick.random() < 0.7 else "".join(pick.choices(BASE62, k=pick.randrange(12)))

    paths = [*ROUTES, NAMES, "Abab" * 15 + "1z", *("".join(piece() for _ in range(5)) for _ in range(10_000))]
    assert each("route(x)", paths) == [route_of(path) for path in paths]


OPERATIONS = {
    '{"query": "query A { a } query B { b }", "operationName": "B"}': "B",
    '{"operationName":null,"query":"\\n  mutation Checkout($cart: ID!) { pay }"}': "Checkout",
    '{"query":"fragment F on A { a }\\nquery Menu { ...F }"}': "Menu",
    '[{"operationName":"Cart"},{"operationName":"Menu"}]': "Cart",
    "query Profile { me }": "Profile",
    '{"query":"{ me }"}': None,
    '{"query":"mutation testing"}': None,
    None: None,
}


def test_the_graphql_operation_is_the_same_in_python_and_sql(each):
    expected = list(OPERATIONS.values())
    assert [operation_of(None, body) for body in OPERATIONS] == each(operation_sql("NULL", "x"), OPERATIONS) == expected
    query = "a=1&operationName=Menu&b=2"
    assert [operation_of(query, None)] == each(operation_sql("x", "NULL"), [query]) == ["Menu"]
