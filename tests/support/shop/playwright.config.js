// One run writes every kind of report into the folder OUT.
const out = process.env.OUT;

module.exports = {
  outputDir: `${out}/test-results`,
  retries: 1,
  workers: 1,
  timeout: 60_000,
  reporter: [
    ['blob', { outputDir: `${out}/blob-report` }],
    ['json', { outputFile: `${out}/report.json` }],
    ['html', { outputFolder: `${out}/playwright-report`, open: 'never' }],
    ['junit', { outputFile: `${out}/junit.xml` }],
  ],
  use: {
    baseURL: process.env.SHOP,
    trace: process.env.TRACE,
    screenshot: 'only-on-failure',
    viewport: { width: 320, height: 240 },
    launchOptions: { executablePath: process.env.CHROMIUM },
  },
  projects: [{ name: 'desktop', use: { browserName: 'chromium' } }],
};
