"""A guard is claimed only where the configuration leaves no doubt."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detectors.servers.spring.security.expressions import from_expression
from detectors.servers.spring.security.matchers import path_matches
from tests.detectors.harness import endpoint, lines, scan_files

CONTROLLER = """
import org.springframework.web.bind.annotation.*;

@RestController
class Files {
    @GetMapping("/files/{name}") void read() {}
    @GetMapping("/admin/stats") void stats() {}
}
"""
ADMIN_ONLY = 'http.authorizeRequests().antMatchers("/admin/**").hasRole("ADMIN").anyRequest().authenticated();'
GUARDED = ["GET /admin/stats roles=ADMIN", "GET /files/{name} signed-in"]
UNKNOWN = ["GET /admin/stats", "GET /files/{name}"]


def chain(body, *annotations, name="Security"):
    return f"{' '.join(annotations)} class {name} {{ @Bean SecurityFilterChain chain(HttpSecurity http) {{ {body} }} }}"


def scanned(folder, *configurations, properties=""):
    files = {f"Security{position}.java": source for position, source in enumerate(configurations)}
    return lines(scan_files(folder, files | {"Files.java": CONTROLLER, "application.properties": properties}))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (ADMIN_ONLY, GUARDED),
        ("http.csrf().disable().cors().and()." + ADMIN_ONLY.removeprefix("http."), GUARDED),
        ("/* http.authorizeRequests().anyRequest().permitAll(); */" + ADMIN_ONLY, GUARDED),
        ("http.authorizeRequests().requestMatchers(PathRequest.toH2Console()).permitAll();" + ADMIN_ONLY, GUARDED),
        ("http.authorizeRequests().anyRequest().permitAll();", UNKNOWN),
        ("http.authorizeRequests().antMatchers(settings.openPaths()).permitAll();" + ADMIN_ONLY, UNKNOWN),
        ('http.authorizeRequests().regexMatchers("/f.*").permitAll();' + ADMIN_ONLY, UNKNOWN),
        ("urls.forEach(url -> http.authorizeRequests().antMatchers(url).permitAll());" + ADMIN_ONLY, UNKNOWN),
        ("http.authorizeHttpRequests(customizer);" + ADMIN_ONLY, UNKNOWN),
        (f"if (enabled) {{ {ADMIN_ONLY} }}", UNKNOWN),
        ("http.authorizeRequests().anyRequest().access(manager);", UNKNOWN),
        ("http.authorizeRequests().anyRequest().not().authenticated();", UNKNOWN),
        (
            'http.authorizeRequests().antMatchers("/files/logo.png").permitAll();' + ADMIN_ONLY,
            ["GET /admin/stats roles=ADMIN", "GET /files/{name}"],
        ),
        (
            'http.requestMatchers().antMatchers("/admin/**").and().authorizeRequests().anyRequest().hasRole("ADMIN");',
            ["GET /admin/stats roles=ADMIN", "GET /files/{name}"],
        ),
        (
            """http.authorizeHttpRequests().requestMatchers("/admin/*")
                .access(new WebExpressionAuthorizationManager("hasRole('A') and hasIpAddress('10.0.0.0/8')"));""",
            ["GET /admin/stats roles=A permissions=hasIpAddress('10.0.0.0/8')", "GET /files/{name}"],
        ),
    ],
)
def test_one_chain(tmp_path, body, expected):
    assert scanned(tmp_path, chain(body)) == expected


@pytest.mark.parametrize(
    ("annotation", "properties", "expected"),
    [
        ('@Profile("prod")', "", UNKNOWN),
        ('@Profile("prod")', "spring.profiles.active=${PROFILE:db,prod}", GUARDED),
        ('@Profile("!open")', "", GUARDED),
        ('@ConditionalOnProperty(prefix = "app", name = "secure")', "app.secure=true", GUARDED),
        ('@ConditionalOnProperty(name = "app.secure", havingValue = "true")', "app.secure=false", UNKNOWN),
        ('@ConditionalOnProperty(name = "app.secure", matchIfMissing = true)', "", GUARDED),
        ('@ConditionalOnExpression("${app.secure}")', "", UNKNOWN),
    ],
)
def test_a_conditional_chain_counts_if_the_settings_switch_it_on(tmp_path, annotation, properties, expected):
    assert scanned(tmp_path, chain(ADMIN_ONLY, annotation), properties=properties) == expected


def test_chains_are_tried_in_order_and_a_tie_leaves_what_both_demand(tmp_path):
    files = 'http.securityMatcher("/files/**").authorizeHttpRequests(r -> r.anyRequest().hasRole("READER"));'

    ordered = scanned(tmp_path, chain(ADMIN_ONLY), chain(files, "@Order(1)", name="First"))
    tied = scanned(tmp_path, chain(ADMIN_ONLY), chain(files, name="First"))

    assert ordered == ["GET /admin/stats roles=ADMIN", "GET /files/{name} roles=READER"]
    assert tied == ["GET /admin/stats roles=ADMIN", "GET /files/{name} signed-in permissions=READER"]


@pytest.mark.parametrize(
    "ignoring",
    [
        'class Web { @Bean WebSecurityCustomizer open() { return web -> web.ignoring().antMatchers("/files/**"); } }',
        """class Web extends WebSecurityConfigurerAdapter {
            public void configure(WebSecurity web) { web.ignoring().antMatchers("/files/*"); } }""",
    ],
)
def test_ignored_paths_are_public(tmp_path, ignoring):
    assert scanned(tmp_path, chain(ADMIN_ONLY), ignoring) == [
        "GET /admin/stats roles=ADMIN",
        "GET /files/{name} public",
    ]


@pytest.mark.parametrize(
    ("bean", "guard"),
    [
        (
            r'RoleHierarchyImpl.fromHierarchy("ROLE_ROOT > ROLE_OWNER\nROLE_OWNER > ROLE_ADMIN")',
            "roles=ADMIN,OWNER,ROOT",
        ),
        ('RoleHierarchyImpl.withDefaultRolePrefix().role("ROOT").implies("ADMIN").build()', "roles=ADMIN,ROOT"),
        ("RoleHierarchyImpl.fromHierarchy(loaded)", "signed-in permissions=ADMIN"),
    ],
)
def test_senior_roles_pass_too(tmp_path, bean, guard):
    ranks = f"class Ranks {{ @Bean RoleHierarchy ranks() {{ return {bean}; }} }}"

    assert scanned(tmp_path, chain(ADMIN_ONLY), ranks)[0] == f"GET /admin/stats {guard}"


def test_method_security_that_a_setting_turns_off_is_no_guard(tmp_path):
    files = {
        "Files.java": CONTROLLER.replace("@RestController", '@RestController @RolesAllowed({"A", "B"})'),
        "Security.java": '@EnableMethodSecurity @ConditionalOnProperty("secure") class Security {}',
    }

    assert lines(scan_files(tmp_path, files)) == UNKNOWN
    guard = endpoint(scan_files(tmp_path, files | {"application.yml": "secure: true"}), "GET /admin/stats").guard
    assert (guard.roles, guard.evidence, guard.file, guard.line) == (["A", "B"], "@RolesAllowed(A, B)", "Files.java", 4)


@pytest.mark.parametrize(
    ("expression", "access", "roles", "permissions"),
    [
        ("hasAnyRole('A', \"ROLE_B\")", "roles", ["A", "B"], []),
        ("(hasRole('A') || hasAuthority('ADMIN'))", "roles", ["A", "ADMIN"], []),
        ("hasAuthority('orders:read')", "signed-in", [], ["orders:read"]),
        ("hasRole('A') or isAuthenticated()", "signed-in", [], ["A"]),
        ("hasRole('A') or #id == principal.id", "unknown", [], ["A"]),
        ("hasRole('A') OR permitAll", "unknown", [], ["A"]),
        ("!hasRole('A')", "unknown", [], ["A"]),
        ("hasRole('this or that')", "roles", ["this or that"], []),
        ("hasRole(@roles.ADMIN)", "unknown", [], []),
        ("hasRole('ANONYMOUS')", "unknown", [], []),
        ("@rights.hasPermission('users:list')", "signed-in", [], ["users:list"]),
        ("(" * 50 + "hasRole('A')" + ")" * 50, "unknown", [], []),
    ],
)
def test_expressions(expression, access, roles, permissions):
    guard = from_expression(expression)

    assert (guard.access, guard.roles, guard.permissions) == (access, roles, permissions)


def paths(*segments):
    return st.lists(st.sampled_from(segments), max_size=4).map(lambda parts: "/" + "/".join(parts))


@settings(derandomize=True, max_examples=300)
@given(paths("a", "b", "*", "**", "{x}", "a*"), paths("a", "b", "{id}"), st.sampled_from(["a", "b", "ab", "z"]))
def test_a_definite_match_holds_for_every_request_to_the_route(pattern, route, value):
    answer = path_matches(pattern, route)

    assert answer is None or path_matches(pattern, route.replace("{id}", value)) is answer


def test_a_copied_list_of_open_paths_is_read(tmp_path):
    body = """List<String> open = new ArrayList<>(Arrays.asList("/files/**"));
        http.authorizeRequests().antMatchers(open.toArray(new String[0])).permitAll().anyRequest().authenticated();"""

    assert scanned(tmp_path, chain(body)) == ["GET /admin/stats signed-in", "GET /files/{name} public"]


def test_a_beans_question_names_a_role_or_a_right():
    assert from_expression("@rights.isAdmin()").roles == ["admin"]
    either = from_expression("@rights.canUpload() or @rights.isAdmin()")
    assert (either.roles, either.permissions) == ([], ["admin", "canUpload"])


@pytest.mark.parametrize(("profile", "switch"), [("!dev", "@Profile('!dev')"), ("!test", "")])
def test_a_chain_that_a_profile_leaves_out_has_a_switch(tmp_path, profile, switch):
    files = {"Security.java": chain(ADMIN_ONLY, f'@Profile("{profile}")'), "Files.java": CONTROLLER}

    guard = endpoint(scan_files(tmp_path, files), "GET /admin/stats").guard

    assert (guard.roles, guard.switch) == (["ADMIN"], switch)
