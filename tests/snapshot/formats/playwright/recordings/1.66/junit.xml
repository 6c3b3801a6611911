<testsuites id="" name="" tests="5" failures="1" skipped="1" errors="0" time="48.91681200000001">
<testsuite name="shop.spec.js" timestamp="2026-12-27T11:48:32.197Z" hostname="desktop" tests="5" failures="1" skipped="1" time="27.364" errors="0">
<testcase name="cart › pays" classname="shop.spec.js" time="12.076">
<properties>
<property name="owner" value="payments">
</property>
</properties>
<system-out>
<![CDATA[
[[ATTACHMENT|test-results/shop-cart-pays-desktop/test-failed-1.png]]

[[ATTACHMENT|test-results/shop-cart-pays-desktop/error-context.md]]

[[ATTACHMENT|test-results/shop-cart-pays-desktop/trace.zip]]

[[ATTACHMENT|test-results/shop-cart-pays-desktop-retry1/trace.zip]]
]]>
</system-out>
</testcase>
<testcase name="cart › takes a coupon" classname="shop.spec.js" time="8.323">
<system-out>
<![CDATA[
[[ATTACHMENT|test-results/shop-cart-takes-a-coupon-desktop/test-failed-1.png]]

[[ATTACHMENT|test-results/shop-cart-takes-a-coupon-desktop/error-context.md]]

[[ATTACHMENT|test-results/shop-cart-takes-a-coupon-desktop/trace.zip]]

[[ATTACHMENT|test-results/shop-cart-takes-a-coupon-desktop-retry1/test-failed-1.png]]

[[ATTACHMENT|test-results/shop-cart-takes-a-coupon-desktop-retry1/error-context.md]]

[[ATTACHMENT|test-results/shop-cart-takes-a-coupon-desktop-retry1/trace.zip]]
]]>
</system-out>
<failure message="expect(locator).toHaveText(expected) failed" type="expect.toHaveText">
<![CDATA[  [desktop] › shop.spec.js:17:3 › cart › takes a coupon › Apply the coupon ─────────────────────────

    Error: expect(locator).toHaveText(expected) failed

    Locator:  getByRole('status')
    Expected: "10% off"
    Received: "Ready"
    Timeout:  500ms

    Call log:
      - Expect "toHaveText" getByRole('status') with timeout 500ms
      - waiting for getByRole('status')
        5 × locator resolved to <p role="status">Ready</p>
          - unexpected value "Ready"


      20 |       await page.getByRole('button', { name: 'Coupon' }).click();
      21 |       await settled(page);
    > 22 |       await expect(page.getByRole('status')).toHaveText('10% off', briefly);
         |                                              ^
      23 |     });
      24 |   });
      25 | });
        at /ci/shop/shop.spec.js:22:46
        at /ci/shop/shop.spec.js:19:5

    attachment #1: screenshot (image/png) ──────────────────────────────────────────────────────────
    out/test-results/shop-cart-takes-a-coupon-desktop/test-failed-1.png
    ────────────────────────────────────────────────────────────────────────────────────────────────

    Error Context: out/test-results/shop-cart-takes-a-coupon-desktop/error-context.md

    attachment #3: trace (application/zip) ─────────────────────────────────────────────────────────
    out/test-results/shop-cart-takes-a-coupon-desktop/trace.zip
    Usage:

        npx playwright show-trace out/test-results/shop-cart-takes-a-coupon-desktop/trace.zip

    ────────────────────────────────────────────────────────────────────────────────────────────────

    Retry #1 ───────────────────────────────────────────────────────────────────────────────────────

    Error: expect(locator).toHaveText(expected) failed

    Locator:  getByRole('status')
    Expected: "10% off"
    Received: "Ready"
    Timeout:  500ms

    Call log:
      - Expect "toHaveText" getByRole('status') with timeout 500ms
      - waiting for getByRole('status')
        5 × locator resolved to <p role="status">Ready</p>
          - unexpected value "Ready"


      20 |       await page.getByRole('button', { name: 'Coupon' }).click();
      21 |       await settled(page);
    > 22 |       await expect(page.getByRole('status')).toHaveText('10% off', briefly);
         |                                              ^
      23 |     });
      24 |   });
      25 | });
        at /ci/shop/shop.spec.js:22:46
        at /ci/shop/shop.spec.js:19:5

    attachment #1: screenshot (image/png) ──────────────────────────────────────────────────────────
    out/test-results/shop-cart-takes-a-coupon-desktop-retry1/test-failed-1.png
    ────────────────────────────────────────────────────────────────────────────────────────────────

    Error Context: out/test-results/shop-cart-takes-a-coupon-desktop-retry1/error-context.md

    attachment #3: trace (application/zip) ─────────────────────────────────────────────────────────
    out/test-results/shop-cart-takes-a-coupon-desktop-retry1/trace.zip
    Usage:

        npx playwright show-trace out/test-results/shop-cart-takes-a-coupon-desktop-retry1/trace.zip

    ────────────────────────────────────────────────────────────────────────────────────────────────
]]>
</failure>
</testcase>
<testcase name="signs in @account" classname="shop.spec.js" time="6.942">
<system-out>
<![CDATA[signing in as [1mada[22m

[[ATTACHMENT|test-results/shop-signs-in-account-desktop/trace.zip]]
]]>
</system-out>
</testcase>
<testcase name="rounds half a cent" classname="shop.spec.js" time="0.021">
<properties>
<property name="fail" value="">
</property>
</properties>
<system-out>
<![CDATA[
[[ATTACHMENT|test-results/shop-rounds-half-a-cent-desktop/error-context.md]]

[[ATTACHMENT|test-results/shop-rounds-half-a-cent-desktop/trace.zip]]
]]>
</system-out>
</testcase>
<testcase name="wraps gifts" classname="shop.spec.js">
<properties>
<property name="skip" value="no paper yet">
</property>
</properties>
<skipped>
</skipped>
</testcase>
</testsuite>
</testsuites>