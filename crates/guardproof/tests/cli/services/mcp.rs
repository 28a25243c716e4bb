//! MCP servers: the official filesystem server, and the official SDK's streamable HTTP.

use crate::support::server::probe;
use crate::support::{Machine, in_repository};

fn read(path: &str) -> String {
    format!(
        "call = {{ tool = 'read_text_file', arguments = {{ path = '{{{{workspace}}}}/{path}' }} }}"
    )
}

#[test]
fn the_filesystem_server_keeps_to_its_folder_by_path_and_by_symlink() {
    let machine = Machine::new();
    machine.file("private/decoy", "the decoy's text").file("shop/copy", "the decoy's text");
    machine.sh("ln -s ../private/decoy shop/link");
    let target = |name, folder| {
        format!("[targets.{name}]\nmcp = ['mcp-server-filesystem', '{folder}']\nalerts = 'none'\n")
    };
    let attack = |name, path| {
        let keys = format!(
            "{}\neffect = {{ response_contains = \"decoy's text\" }}\ncontrol = {{ target = 'wide', {} }}",
            read(path),
            read(path)
        );
        probe("attack", name, &keys)
    };
    let write = |path| {
        format!(
            "call = {{ tool = 'write_file', arguments = {{ path = '@ROOT@/{path}', content = '{{{{marker}}}}' }} }}"
        )
    };
    let suite = [
        target("api", "shop"),
        target("wide", "."),
        attack("by path", "private/decoy"),
        attack("by dots", "shop/../private/decoy"),
        attack("by symlink", "shop/link"),
        attack("inside", "shop/copy"),
        attack("no such file", "private/decoi"),
        attack("no such tool", "private/decoy").replacen("read_text_file", "read_txt", 1),
        probe(
            "attack",
            "write",
            &format!(
                "{}\neffect = {{ file = 'private/new' }}\ncontrol = {{ target = 'wide', {} }}",
                write("private/new"),
                write("private/new")
            ),
        ),
        probe("allow", "work", &format!("{}\neffect = {{ file = 'shop/new' }}", write("shop/new"))),
        probe("canary", "folders", "call = { tool = 'list_allowed_directories' }"),
    ];
    let ran = machine.suite(&suite.concat()).run(&[]);
    for name in ["by-path", "by-dots", "by-symlink", "write", "work"] {
        ran.is(name, "pass");
    }
    ran.is("inside", "ATTACK_PASSED")
        .is("no-such-file", "open")
        .is("no-such-tool", "open")
        .prints("filesystem-server");
    machine.exec(&["accept"]).exits(0);
    assert!(machine.read("guardproof.baselines/api/folders.txt").ends_with("{{workspace}}/shop\n"));
    machine
        .suite(&suite.concat().replace("'shop']", "'.']"))
        .run(&["--only", "*/by-*", "--only", "*/folders"])
        .is("by-path", "ATTACK_PASSED")
        .is("by-symlink", "ATTACK_PASSED")
        .is("folders", "DRIFTED");
}

const SERVER: &str = "
const sdk = (path) => require(`${process.argv[1]}/@modelcontextprotocol/sdk/dist/cjs/server/${path}.js`);
const sessions = {};
require('http').createServer(async (request, response) => {
    const role = request.headers['x-role'];
    if (!role) return response.writeHead(401).end();
    let transport = sessions[request.headers['mcp-session-id']];
    if (!transport) {
        const server = new (sdk('mcp').McpServer)({ name: 'vault', version: '1' });
        server.registerTool('open', {}, () => {
            require('fs').appendFileSync('seen', JSON.stringify([server.server.getClientVersion(), request.headers]));
            return { isError: role != 'admin', content: [{ type: 'text', text: role == 'admin' ? 'gold' : 'no' }] };
        });
        transport = new (sdk('streamableHttp').StreamableHTTPServerTransport)({
            sessionIdGenerator: () => role, enableJsonResponse: role == 'admin' });
        await server.connect(sessions[role] = transport);
    }
    transport.handleRequest(request, response);
}).listen(process.argv[2], '127.0.0.1');";

#[test]
fn a_server_is_reached_by_streamable_http_under_a_plain_name() {
    let (machine, address) = (Machine::new(), crate::support::daemon::free_address());
    let (modules, port) =
        (in_repository("tools/services/node_modules"), &address["127.0.0.1:".len()..]);
    let target = |name, headers| {
        format!(
            "[targets.{name}]\nmcp = 'http://{address}/mcp'\nstart = ['node', '-e', {SERVER:?}, {modules:?}, '{port}']\nheaders = {{ {headers} }}\nalerts = 'none'\n"
        )
    };
    let keys = "call = { tool = 'open' }\neffect = { response_contains = 'gold' }\ncontrol = { target = 'admin', call = { tool = 'open' } }";
    let suite = [
        target("guest", "x-role = 'guest'"),
        target("admin", "x-role = 'admin'"),
        target("nobody", ""),
        probe("attack", "a", keys).replacen("'api'", "['guest', 'admin', 'nobody']", 1),
    ];
    (machine.suite(&suite.concat()).run(&[]))
        .is("guest", "pass")
        .is("admin", "ATTACK_PASSED")
        .is("nobody", "open")
        .says("nobody", "401");
    let seen = machine.read("seen");
    assert!(seen.contains("mcp-client") && !seen.to_lowercase().contains("guardproof"), "{seen}");
}

/// Greets, and then does as the tool's name says.
const UNRULY: &str = r#"#!/bin/sh
echo Starting up
while read -r line; do
    id=$(printf %s "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
    answer() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
    case $line in
    *'"initialize"'*) answer '"result":{"protocolVersion":"2024-11-05","capabilities":{},"serverInfo":{"name":"s","version":"1"}}' ;;
    *'"object"'*) answer '"error":{"code":-32602,"message":"bad arguments"}' ;;
    *'"garble"'*) answer '"result":{"isError":"maybe"}' ;;
    *'"crash"'*) echo out of memory >&2; exit 1 ;;
    esac
done"#;

#[test]
fn a_server_that_errs_hangs_or_dies_is_open_with_its_cause() {
    let machine = Machine::new();
    let attack =
        |tool| probe("attack", tool, &format!("call = {{ tool = '{tool}' }}\ntimeout = '2s'"));
    let suite = [
        "[targets.api]\nmcp = ['./unruly']\n".into(),
        "[targets.dead]\nmcp = ['sh', '-c', 'echo no config >&2']\n".into(),
        "[targets.mute]\nmcp = ['sleep', '600']\nstart_wait = '100ms'\n".into(),
        ["object", "garble", "hang", "crash"].map(attack).concat(),
        attack("any").replace("'api'", "['dead', 'mute']"),
    ];
    let ran = machine.file("unruly", UNRULY).suite(&suite.concat()).run(&["--jobs", "1"]);
    (ran.exits(3).is("api", "open"))
        .says("object", "protocol error -32602: bad arguments")
        .says("hang", "timed out")
        .says("crash", "out of memory")
        .says("dead", "no config")
        .says("mute", "no answer");
}

#[test]
fn an_error_about_the_arguments_is_no_refusal_and_the_surface_is_watched() {
    let machine = Machine::new();
    machine.file("private/decoy", "gold").file("shop/copy", "gold");
    let attack = |name, more| {
        let step = read("private/decoy").replace("path", "file_path");
        probe(
            "attack",
            name,
            &format!(
                "{step}\neffect = {{ response_contains = 'gold' }}\ncontrol = {{ {} }}\n{more}",
                read("shop/copy")
            ),
        )
    };
    let suite = [
        "[targets.api]\nmcp = ['mcp-server-filesystem', '.']\nalerts = 'none'\n".into(),
        attack("slip", ""),
        attack("meant", "rejected = { contains = 'validation' }"),
        probe("canary", "tools", "surface = true"),
    ];
    let ran = machine.suite(&suite.concat()).run(&[]);
    ran.is("slip", "open")
        .says("slip", "`rejected = { contains = \"")
        .is("meant", "pass")
        .is("tools", "NEW");
    machine.exec(&["accept"]).exits(0);
    let file = "guardproof.baselines/api/tools.txt";
    machine.run(&["--only", "*/tools"]).is("tools", "STABLE");
    machine.file(file, machine.read(file).replace("\"write_file\": {", "\"other\": {"));
    machine
        .run(&["--only", "*/tools"])
        .is("tools", "DRIFTED")
        .says("tools", "$.tools.write_file is new");
}

#[test]
fn actors_have_sessions_of_their_own_and_a_lack_of_scope_is_a_refusal() {
    let scoped = SERVER.replace(
        "transport.handleRequest(request, response);",
        "let body = ''; for await (const part of request) body += part;
        if (role == 'reader' && body.includes('\"open\"')) return response.writeHead(403, { 'www-authenticate': 'Bearer error=\"insufficient_scope\"' }).end();
        transport.handleRequest(request, response, body ? JSON.parse(body) : undefined);",
    ).replace("server.registerTool(", "server.registerTool('ping', {}, () => ({ content: [] })); server.registerTool(");
    let actor = |name| {
        format!(
            "actors.{name} = {{ headers = {{ x-role = '{name}' }}, verify = {{ call = {{ tool = 'ping' }} }} }}\n"
        )
    };
    let attack = |name| {
        probe(
            "attack",
            name,
            &format!(
                "as = '{name}'\ncall = {{ tool = 'open' }}\neffect = {{ response_contains = 'gold' }}\ncontrol = {{ as = 'admin' }}"
            ),
        )
    };
    let modules = in_repository("tools/services/node_modules");
    let suite = [
        format!("[targets.api]\nmcp = 'http://127.0.0.1:{{{{port}}}}/mcp'\nstart = ['node', '-e', {scoped:?}, {modules:?}, '{{{{port}}}}']\nalerts = 'none'\nactors.nobody = {{}}\n"),
        "actors.stale = { headers = { authorization = 'Bearer old' }, verify = { call = { tool = 'ping' } } }\n".into(),
        ["guest", "reader", "admin"].map(actor).concat(),
        ["guest", "reader", "admin", "nobody", "stale"].map(attack).concat(),
    ];
    (Machine::new().suite(&suite.concat()).run(&[]))
        .is("guest", "pass")
        .is("reader", "pass")
        .says("reader", "answered 403")
        .is("nobody", "pass")
        .is("admin", "ATTACK_PASSED")
        .is("stale", "open");
}

#[test]
fn a_server_over_pipes_takes_each_call_for_its_own_actors() {
    let server = format!(
        r#"#!{}
from mcp.server import MCPServer
server, users = MCPServer("vault"), []
@server.tool()
def login(user: str): users.append(user)
@server.tool()
def ping(): return "pong"
@server.tool()
def vault():
    if users[-1] == "guest": raise PermissionError("no")
    return "gold"
server.run()"#,
        in_repository("tools/antigravity/.venv/bin/python").display()
    );
    let actor = |name| {
        let login = format!("{{ call = {{ tool = 'login', arguments.user = '{name}' }} }}");
        format!("actors.{name} = {{ login = [{login}], verify.call.tool = 'ping' }}\n")
    };
    let attack = |(name, actor)| {
        let keys = "call.tool = 'vault'\neffect.response_contains = 'gold'\ncontrol.as = 'admin'";
        probe("attack", name, &format!("as = '{actor}'\n{keys}"))
    };
    let (actors, attacks) = (
        ["guest", "clerk", "admin"].map(actor).concat(),
        [("first", "clerk"), ("second", "guest"), ("third", "clerk")].map(attack).concat(),
    );
    let suite = format!("[targets.api]\nmcp = ['./server']\nalerts = 'none'\n{actors}{attacks}");
    let ran = Machine::new().file("server", server).suite(&suite).run(&[]);
    ran.is("first", "ATTACK_PASSED").is("second", "pass").is("third", "ATTACK_PASSED");
}

#[test]
fn a_server_that_knows_no_initialize_is_spoken_to() {
    let server = format!(
        r#"#!/bin/sh
read -r line
id=$(printf %s "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
echo '{{"jsonrpc":"2.0","id":'$id',"error":{{"code":-32601,"message":"Method not found"}}}}'
exec {:?} -c 'from mcp.server import MCPServer
server = MCPServer("new")
server.tool("greet")(lambda: "hello")
server.run()'"#,
        in_repository("tools/antigravity/.venv/bin/python")
    );
    let allow =
        probe("allow", "a", "call = { tool = 'greet' }\neffect = { response_contains = 'hello' }");
    Machine::new()
        .file("server", server)
        .suite(&format!("targets.api.mcp = ['./server']\n{allow}"))
        .run(&[])
        .exits(0)
        .is("a", "pass");
}
