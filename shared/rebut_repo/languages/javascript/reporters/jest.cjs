// A Jest reporter that reports nothing. It takes Rebut's arguments out of process.argv, where tests would see them.
module.exports = class {
  constructor() {
    const own = process.argv.indexOf(`--reporters=${__filename}`);
    if (own > 0) process.argv.splice(own - 1);
  }
};
