"""Kotlin, seen through the path that a Retrofit annotation ends up with."""

import pytest

from tests.detectors.harness import lines, scan_files

SERVICE = """
package shop
import retrofit2.http.GET
import shop.paths.PATH as Where

interface Service {
    @GET(Where)
    fun read(): String
}
"""


def path_of(tmp_path, declarations):
    inventory = scan_files(tmp_path, {"Service.kt": SERVICE, "Paths.kt": f"package shop.paths\n{declarations}\n"})
    return [line.removeprefix("client GET /") for line in lines(inventory)]


@pytest.mark.parametrize(
    "declarations",
    [
        'const val ROOT = "a"\nval PATH = "$ROOT/${"b"}"',
        'val PATH: String\n    get() = """a""" + "/b\\n".removeSuffix("\\n")',
        'val PATH by lazy { listOf("a", *arrayOf("b")).joinToString("/") }',
        'val PATH = mapOf("k" to "a/b")["k"]!! as String',
        'val PATH = if (!(1 > 2) && -1 < 0.5) "a/b" else "no"',
        'val PATH = when (2L) {\n    1, 3 -> "no"\n    2 -> "a/b"\n    else -> "no"\n}',
        'fun join(vararg parts: String): String {\n    var all = "a"\n    for (part in parts) {\n'
        '        all += "/" + part\n    }\n    return all\n}\nval PATH = join("b")',
        'fun make(first: String = "a", last: String): String = try {\n    val (x, y) = listOf(first, last)\n'
        '    "$x/$y"\n} catch (error: Exception) {\n    throw error\n}\nval PATH = make(last = "b")',
        "open class Base(val root: String) {\n    open fun path() = this.root\n}\n"
        'class Child : Base("a") {\n    var last = "no"\n    init {\n        last = "b"\n    }\n'
        '    override fun path() = super.path() + "/" + last\n}\ntypealias Alias = Child\nval PATH = Alias().path()',
        'class Outer {\n    enum class Kind(val path: String) {\n        FIRST("a/b"),\n    }\n}\n'
        "val PATH = Outer.Kind.FIRST.path",
        'fun slash(part: String) = "/$part"\nval PATH = "a" + listOf("b").map(::slash).map { it }[0]',
    ],
)
def test_a_path_is_worked_out(tmp_path, declarations):
    assert path_of(tmp_path, declarations) == ["a/b"]


@pytest.mark.parametrize(
    "trap",
    [
        'class Settings(\n    @Value($$"${shop.name}") val name: String,\n)',
        "fun kind(x: Any) = when (x) {\n    is String if x.isEmpty() -> 1\n    else -> 2\n}",
        "class Wide(val map: Map<\n    String,\n    Int,\n>)",
        "class Late\n@Inject\nconstructor(val name: String) {\n    val size = 1\n}",
        "object Short { val size = 1 }",
        "@Target(AnnotationTarget.CLASS)\nannotation class Marked(val groups: Array<String> = [])",
        '@Configuration\n@Profile("dev")\nclass Setup(val name: String)',
        'class Broken {\n    fun run() {\n        val = = ( "}"\n        if (x) { y }\n    }\n}',
    ],
)
def test_what_the_grammar_cannot_parse_does_not_cost_the_file(tmp_path, trap):
    assert path_of(tmp_path, f'{trap}\n\nconst val PATH = "a/b"') == ["a/b"]


@pytest.mark.parametrize(
    "source",
    [
        '@Deprecated\n@Named("x")\ninterface Service : Base {\n    @GET("a")\n    fun read(): String\n}',
        '@Deprecated\n@Named("x")\ninterface Service {\n    @GET("a")\n    fun read(): String\n}',
        'interface Service {\n    @GET("a")\n    fun read(): String\n}\n\n@Suppress("x")\nfun other() {\n}\n\n'
        "@Retention(A.B)\n@Target(A.C)\nannotation class Marked",
    ],
)
def test_annotations_that_parse_as_an_expression_do_not_hide_a_declaration(tmp_path, source):
    assert lines(scan_files(tmp_path, {"Service.kt": f"import retrofit2.http.GET\n\n{source}\n"})) == ["client GET /a"]
