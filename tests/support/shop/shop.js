const say = (text) => { document.querySelector('[role=status]').textContent = text; };
const done = () => { document.body.dataset.done = ''; };
const post = (path, body) => fetch(path, { method: 'POST', body });

document.querySelector('#pay').onclick = async () => {
  const response = await post('/api/pay', JSON.stringify({ cents: 450 }));
  say((await response.json()).paid ? 'Paid' : 'Something went wrong');
  done();
};
document.querySelector('#coupon').onclick = () => {
  done();
  say(`${offers.coupon.percent}% off`);
};
document.querySelector('form').onsubmit = async (event) => {
  event.preventDefault();
  await (await post('/api/session', new URLSearchParams(new FormData(event.target)))).json();
  say('Hello');
};
console.log('shop is ready');
