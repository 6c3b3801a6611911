const { test, expect } = require('@playwright/test');

// The page marks its body when it has done what a click asked, so a test that is to fail need not wait long.
const settled = (page) => page.locator('body[data-done]').waitFor();
const briefly = { timeout: 500 };

test.describe('cart', () => {
  test('pays', { tag: '@smoke', annotation: { type: 'owner', description: 'payments' } }, async ({ page }) => {
    await test.step('Open the shop', () => page.goto('/'));
    await test.step('Pay', async () => {
      await page.getByRole('button', { name: 'Pay' }).click();
      await settled(page);
      await expect(page.getByRole('status')).toHaveText('Paid', briefly);
    });
  });

  test('takes a coupon', async ({ page }) => {
    await test.step('Open the shop', () => page.goto('/'));
    await test.step('Apply the coupon', async () => {
      await page.getByRole('button', { name: 'Coupon' }).click();
      await settled(page);
      await expect(page.getByRole('status')).toHaveText('10% off', briefly);
    });
  });
});

test('signs in @account', async ({ page }) => {
  console.log('signing in as \x1b[1mada\x1b[22m');
  await page.goto('/');
  await page.getByLabel('Name').fill('ada-the-shopper');
  await page.getByLabel('Key').fill('plum & "Tuba" 4471');
  await page.getByLabel('Again').pressSequentially('otter-9352');
  await page.getByRole('button', { name: 'Sign in' }).click();
  await expect(page.getByRole('status')).toHaveText('Hello');
});

test('rounds half a cent', () => {
  test.fail();
  expect(Math.round(1.005 * 100)).toBe(101);
});

test('wraps gifts', () => {
  test.skip(true, 'no paper yet');
});
