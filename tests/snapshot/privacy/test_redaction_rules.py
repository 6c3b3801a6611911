"""The rules, one text at a time. In each case «this» is what must go, and all else must stay."""

import base64
import json
import re

import pytest

from trailsift.surveys import redact

JWT = ".".join(
    base64.urlsafe_b64encode(part).decode().rstrip("=") for part in (b'{"alg":"none"}', b'{"a":1}', b"x" * 9)
)
BASIC = base64.b64encode(b"ann:made-up").decode()
RANDOM = "q7Zr2LmX9vKd4TbW8nHc3YfJ6sPa1GuE"
PEM = "-----BEGIN RSA {0}-----\n«{1}\n{1}»\n-----END RSA {0}-----".format("PRIVATE" + " KEY", RANDOM * 2)

BY_STRUCTURE = [
    '{"password":"«a b»","password_confirmation":"«a b»","password_hint":"pet","token_type":"Bearer"}',
    '{"SecretAccessKey": "«x»", "private_key": "«x»", "public_key": "y", "credentials": "«x»", "pinCode": "«1»"}',
    '{"headers":[{"name":"Authorization","value":"«Bearer x»"},{"value":"text/html","name":"Accept"}]}',
    '[["X-Api-Key","«k-123»"],["Accept","*/*"]]',
    '{"cookies":[{"name":"sid","value":"«x»","domain":"a.test"},{"name":"theme","value":"dark"}]}',
    '{"Set-Cookie":"sid=«x1»; Path=/; Expires=Wed, 21 Oct 2026 07:28:00 GMT; HttpOnly"}',
    '{"element":"Password field","text":"«swordfish»"}',
    '{"isPassword":true,"text":"«12»","hintText":"Code"}',
    '{"grant_type":"authorization_code","code":"«abc»"}',
    r'{"body":"{\"pin\":\"«12»\",\"n\":\"caf\u00e9\"}"}',
    r'{"pass\u0077ord":"«x»"}',
    "password=«x1»&locale=de&item=7",
    "user%5Bname%5D=a&user%5Bpassword%5D=«a%26b»&n=1",
    "user[name]=a&user[password]=«open sesame»&n=1",
    "data=%7B%22otp%22%3A%22«12»%22%2C%22n%22%3A1%7D",
    "https://«me:pw»@api.test/a;token=«b»?page=2&access%5Ftoken=«c»&n=3#id_token=«d»",
    "/login?next=https%3A%2F%2Fa.test%2F%3Ftoken%3D«x»%26n%3D1&lang=de",
    "/a?u=%252Fb%253Fpassword%253D«x»%2526n%253D1",
    "GET https://a.test/a.pdf?X-Amz-Signature=«ab12»&X-Amz-Expires=60 failed.",
    "(see https://a.test/b?sv=2024&sig=«ab%2B12»).",
    f"https://a.test/maps?key=«{RANDOM}»&q=x",
    "myapp://callback?code=«AB12»&state=1",
    f"https://a.test/reset-password/«{RANDOM}»",
    "<Login><User>a</User><w:Password Type='t'>«a&amp;b»</w:Password></Login>",
    "<Token><![CDATA[«a<b»]]></Token>",
    '<input value="«x y»" type="password" name="p"><input name="q" value="z">',
    '<map><string name="auth_token">«abc»</string><key>password</key> <string>«abc»</string></map>',
    '<user name="a" password="«b»"/>',
    '<div data-x="{&quot;token&quot;:&quot;«abc»&quot;,&quot;n&quot;:1}">',
    '--b\r\nContent-Disposition: form-data; name="password"\r\n\r\n«a b»\r\n--b\r\n'
    'Content-Disposition: form-data; name="n"\r\n\r\n1\r\n--b--',
    "I Http: Cookie: prefs=«a,b»; theme=dark; sid=«x»",
    'I Http: Authorization: Digest «username="a", response="b"»',
    "curl -H 'Authorization: Token «abc123»' -u ann:«swordfish» https://a.test",
    'D OkHttp: {"user":"a","secret":"«x»"} (28-byte body)',
    'cut off {"password": "«abc»',
    r'sent "{\"token\":\"«a b»\"}" once',
    "{'name': 'password', 'value': '«abc»'} and {'api_key': '«abc»'}",
    "Server=db;User Id=sa;Password=«a/b»;Encrypt=true",
    "postgres://«app:s3cret»@db:5432/shop",
]
BY_SHAPE = [
    f"D Http: got «{JWT}» back",
    f"/verify/«{JWT}»",
    '{"X-Auth":"Bearer «ABCD»"}',
    f"sending Basic «{BASIC}»",
    PEM,
    json.dumps({"pem": PEM}, ensure_ascii=False),
    *(
        f"using «{start}{RANDOM}»."
        for start in ("gh" + "p_", "sk" + "_live_", "xo" + "xb-", "AI" + "za", "sk" + "-proj-")
    ),
    f"id «{'AK' + 'IA'}{RANDOM[:16].upper()}»",
    "paid with «4242424242424242», «5555 5555 5555 4444» and «3782-822463-10005».",
]
IN_PROSE = [
    "D Auth: token: Bearer «ABCD»",
    "D Login: password=«ab,cd»",
    "login(user=a, my_API_KEY=«abc») done",
    "User(name=a, password=«swordfish», age=3)",
    f"API key: «{RANDOM}», expires soon",
    f"refreshed token «{RANDOM}» for ann",
    "Password: «Tr0ub4dor&3»",
    "Your verification code is «482913».",
    "The PIN was «4821», then",
    'Enter the passcode "«open sesame»" twice',
    'Type "«swordfish»" into the password field',
    "Fill \"«swordfish»\" getByLabel('Password')",
    "await page.locator('#password').fill('«swordfish»');",
    "mysql --password «swordfish» --host db",
    "export DB_PASSWORD=«swordfish»",
    "memory:\n  password: «swordfish»\n  user: ann",
    'token: Optional("«abc123»")',
]
HARMLESS = [
    "Could not refresh token: timeout",
    "Could not refresh token: invalid_grant (401)",
    "token = line[start:pos]; password = getpass('Password: ', stream)",
    "token=expired, password=null, secret: ****",
    "Unexpected token '<' in JSON",
    "Password: must be at least 8 characters",
    "The password is required",
    "Chocolate chip cookie: sold out",
    "Authorization: failed for user 12",
    'WWW-Authenticate: Bearer realm="api", error="invalid_token"',
    "Bearer token expired. Basic authentication is off",
    "Skipping AppWindowToken{1a2b3c4 token=Token{5d6e7f8 ActivityRecord{9a8b7c6 u0 com.example/.Main t7}}}",
    "Bad activity token: android.os.BinderProxy@1a2b3c4",
    "Failed password for root from 10.0.0.1 port 2222 ssh2",
    "sudo: ann : TTY=pts/0 ; PWD=/home/ann ; USER=root",
    "--- PASS: TestLogin2 (0.01s)",
    "token expires: 2026-01-02T03:04:05Z, token: 300ms, spin=1234, tokens=40",
    "at com.example.auth.Token.refresh(Token.java:1234)",
    "tests/test_token.py:1234: in test_password",
    "order 4242424242424241 at 1790000000000 took 0.4242424242424242 s",
    "https://a.test/a?code=US&key=sortOrder&keyword=pin&hasPin=true",
    "ssh://git@a.test/b and content://0@media/1",
    'Tap "Forgot password" and enter "ann" into the user name field',
    '{"required":["password","email"],"credentials":"include","isPassword":false,"outputTokens":4,"pass":12}',
    '{"element":"Password error","text":"Too short","code":"E1","key":"name","value":"a"}',
    '<label name="password">Password</label>',
]


@pytest.mark.parametrize("case", [*BY_STRUCTURE, *BY_SHAPE, *IN_PROSE, *HARMLESS])
def test_only_the_secret_goes(case):
    expected = re.sub("«[^»]*»", "[redacted]", case)
    assert redact(re.sub("[«»]", "", case)) == expected
    assert redact(expected) == expected


RUNS = ["QUJD", "token", "pin ", " ", "p1", 'pin=\\"', "pin='a", '"key":"', "://a", "?a=", "/a", ";a=", "%41", "\\"]
RUNS += ['{"pin":', "[", "<a ", "<pin>", "eyJ", "a=b&", "cookie: a=", "type ", "(", "4", "&quot;", "bearer ", "a."]


@pytest.mark.parametrize("run", RUNS)
def test_long_runs_take_linear_time(run):
    """A pattern that is quadratic on these would take the test from a moment to many minutes."""
    filler = run * (40_000 // len(run))
    for text in (
        f"secret=hunter2, pin {filler}",
        f"https://a/?secret=hunter2&{filler}",
        json.dumps({"secret": "hunter2", filler: filler}),
    ):
        assert "hunter2" not in redact(text)
