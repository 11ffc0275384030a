// Runs one program in its original tool: node corpora_peers.js TOOL_FOLDER PROGRAM SEED [RUNS SECONDS]
// Plots draw nothing. Each output of the top level is written as a line of JSON that starts with '@'.
// It is run RUNS times, or as often as the SECONDS allow, and each output has the number of its run.
var fs = require('fs'), path = require('path');
var tool = path.resolve(process.argv[2]), program = process.argv[3], text = fs.readFileSync(program, 'utf8');
var seed = Number(process.argv[4]), hasDrawn = false, count = 0, run = 0;

function watched(random) {
  return function() { hasDrawn = true; return random(); };
}

function repeatedly(once) {
  var runs = Number(process.argv[5] || 1), seconds = Number(process.argv[6] || Infinity);
  for (; run < runs && process.uptime() < seconds; run++) {
    count = 0;
    try {
      once();
    } catch (error) {
      // Some runs of a recursion with a heavy tail overflow the stack. Such a run has shown nothing.
      if (runs === 1 || count) throw error;
    }
  }
}

function write(output) {
  count += 1;
  output.run = run;
  output.random = hasDrawn;
  process.stdout.write('@' + JSON.stringify(output, function(key, value) {
    return typeof value === 'number' && !isFinite(value) ? String(value) : value;
  }) + '\n');
}

function shares(values, weights, show) {
  var found = Object.create(null);
  values.forEach(function(value, at) {
    found[show(value)] = (found[show(value)] || 0) + (weights ? weights[at] : 1 / values.length);
  });
  return found;
}

function webppl() {
  var main = require(tool + '/src/main'), util = require(tool + '/src/util'), dists = require(tool + '/src/dists');
  var env;
  util.seedRNG(seed);
  require(tool + '/src/params/config').setId('benchmark');
  util.random = watched(util.random);
  Math.random = util.random;
  var show = function(value) {
    return typeof value === 'object' ? util.serialize(value) : String(value);
  };
  var described = function(value) {
    if (!dists.isDist(value)) return {value: value === undefined ? 'undefined' : value};
    if (!value.support || value.isContinuous) return {};
    var chances = value.support().map(function(each) { return Math.exp(value.score(each)); });
    return {distribution: shares(value.support(), chances, show)};
  };
  var plotted = function(subject) {
    return Array.isArray(subject) ? {distribution: shares(subject, null, show)} : described(subject);
  };
  var points = function(xs, ys) {
    if (dists.isDist(xs)) return described(xs);
    return Array.isArray(ys) ? {y: ys.slice(0, xs.length)} : {rows: xs};
  };
  var output = function(describe) {
    return function(first, second) { if (env.coroutine === env.defaultCoroutine) write(describe.apply(null, arguments)); };
  };
  var continuing = function(show) {
    return function(store, next, address, subject) { show(subject); return next(store); };
  };
  main.requireHeaderWrapper(function(given) {
    env = given;
    var viz = continuing(output(plotted));
    viz.auto = viz.hist = viz.table = viz.density = viz.marginals = output(plotted);
    viz.bar = viz.line = viz.scatter = viz.heatMap = output(points);
    viz.print = output(described);
    return {viz: viz, print: continuing(output(described))};
  });
  global.editor = {put: function() {}, MCMCProgress: function() { return {}; }};
  console.log = output(function(first) {
    return arguments.length === 1 ? described(first) : {value: Array.from(arguments).map(show).join(' ')};
  });
  // display would turn a distribution into text.
  var code = main.compile('var display = print;\n' + text, {debug: false});
  hasDrawn = false; // The compiler's sort picks its pivots at random.
  repeatedly(function() {
    main.prepare(code, function(store, last) {
      if (!count && last !== undefined) write(Object.assign(described(last), {last: true}));
    }).run();
  });
}

function church() {
  Math.random = watched(require(tool + '/node_modules/seedrandom')(String(seed)));
  var show = require(tool + '/util.js').format_result;
  var items = function(list) { return list.slice(0, -1); };
  var isList = function(value) { return Array.isArray(value) && value[value.length - 1] === null; };
  var isListing = function(value) {
    return isList(value) && value.length === 3 && items(value).every(isList) && value[0].length === value[1].length &&
      Math.abs(items(value[1]).reduce(function(sum, each) { return sum + each; }, 0) - 1) < 1e-9;
  };
  var listed = function(pair) { return {distribution: shares(items(pair[0]), items(pair[1]), show)}; };
  var described = function(value) {
    return isListing(value) ? listed(value) : {value: typeof value === 'number' ? value : show(value)};
  };
  global.hist = global.density = function(samples) { write({distribution: shares(items(samples), null, show)}); };
  global.barplot = function(pair) { write(isListing(pair) ? listed(pair) : {y: items(pair[1])}); };
  global.scatter = global.lineplot = function(pairs) { write({y: items(pairs).map(function(pair) { return pair[1]; })}); };
  global.table = global.multiscatter = function() { write({}); };
  global.multiviz = function() {
    Array.from(arguments).forEach(function(each) { if (each !== undefined) write(described(each)); });
  };
  require(tool + '/church_builtins.js');
  console.log = function(lines) { lines.split('\n').forEach(function(line) { write({value: line}); }); };
  global.evaluate = require(tool + '/evaluate.js').evaluate;
  repeatedly(function() {
    var last = evaluate(text, {disable_church_errors: true});
    if (!count && last !== undefined) write(Object.assign(described(last), {last: true}));
  });
}

(program.endsWith('.wppl') ? webppl : church)();
