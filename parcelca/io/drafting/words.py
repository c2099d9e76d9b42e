"""What a description of land use says, in English and some other European languages."""

import re

from parcelca.factors.classes import Role, spelling

HOUSING = (
    r"resid|\bhous|famil|\bfam\b|condo|\bcndo|apartm|\bapts?\b|dwelling|\bres\b(?! dev)|\bsfr\b"
    r"|[^m]plex\b|town ?h(ome|ouse)|(mobile|manufactured) home|boarding|vivienda|habita|logement"
    r"|maison|wohn|woon|woning|abitaz"
)
BUSINESS = (
    r"product(ive$|iv[oa]|ion)|commerc|industr|retail|offic|warehous|factory|\bworks|manuf|store"
    r"|\bshop|\b(comm?|ind|rtl|off|prof)\b|bank|hotel|motel|\binn\b|restaur|\brest\b|eating|auto"
    r"|vehicle|\bcar\b|gasoline|gas station|market|storage|parking|\bpkg\b|funeral|theat|bowling"
    r"|lumber|fuel|tanks|high tech|day care|nursing|\bspas?\b|comerc|oficina|almacen|bureau|gewerb"
    r"|handel|buro|bedrijf|winkel|kantoor|uffic|research|medical|\bmalls?\b"
)
# The first that matches counts, so "vacant, municipal" is public and "vacant residential" vacant.
WORDS: dict[str, tuple[Role, str]] = {
    "road": (
        "ignored",
        r"^(public |priv\w* |town |state )?(row|r o w|roads?|roadways?|streets?|highways?|alleys?"
        r"|rights? of ways?|vial|viario|calle|camino|carretera|voirie|stra(ss|d)\w+|weg)\b"
        r"(?!.*(dep|retail|comm))|via de comunicacion",
    ),
    "undevelopable": (
        "fixed",
        r"\b(un|non?|not) ?(develop?able|buildable|usable|urbaniz|edifica|construct|productive)"
        r"|\bundev\b|\budv?\b|conserv|prote[cg]|preserv|wetl|wet land|marsh|swamp|submerged"
        r"|open space|common (land|area|elem)|\bhoa\b|easement|restrict|land trust|wildlife"
        r"|landlock|waste ?land|unsuitable|non ?dev|sliver|flood|under ?water|\breserv[ea]s?\b"
        r"|inconstruct|inedifica|improductiv|humedal|zona verde|schutz|natuur",
    ),
    "utility": (
        "fixed",
        r"\butil(it|\b)(?!y shed)|electric(?!al)|\belec\b|transmi|substation|\btele(ph|com|\b)"
        r"|pipeline|sewer|sewage|\bgas (prod|press|control|stor)|solar (farm|array|field)"
        r"|use solar|\brail|airport|landfill|quarry|mining|\bgrave?l|ferro|ferrea|cantera|bahn",
    ),
    "public": (
        "fixed",
        r"public|publiq|pubblic|offentl|school|church|cemeter|burial|munici?p|govern|\bgovt?\b"
        r"|instit|fraternal|postal|post office|(?<!non )(?<!homestead )exempt|authorit"
        r"|\btown\b(?! ?ho)|\b(city|county|state|federal|township|borough)\b|village of"
        r"|united states|commonwealth|\bcomm of\b|\bdept\b|department of|division of|district"
        r"|non ?profit|charit|relig|rectory|parsonage|educ|\bed(u)?\b|college|universit"
        r"|hospitals?\b|librar|museum|\bfire\b(?! arm)|police|militar|judici|tax title"
        r"|highway(?! comm)|national|tribal|mausol|^parks?\b|playground|equipamiento|dotacion"
        r"|escuela|colegio|iglesia|cementerio|ayuntamiento|parque|ecole|eglise|cimetiere|communal"
        r"|schule|kirche|friedhof|gemein|gemeente|scuola|chiesa",
    ),
    "vacant": (
        "open",
        r"\bvac(an|nt|\b)|undeveloped|developable|buildable|unbuilt|unimproved|no building"
        r"|\b(p?dv|dev) (land|ld|lnd)|\b(land|ld|lnd) (p?dv|dev)\b|^solar(es)?$|sin edificar"
        r"|baldio|urbanizable|a batir|non bati|unbebaut|bauland|bauplatz|onbebouwd|bouwgrond"
        r"|edificabile",
    ),
    "recreation": (
        "fixed",
        r"recrea|golf|hiking|nature|hunting|shooting|swimming|picnic|\bcamp(ing|ground|s?\b)|sport"
        r"|\bparks?\b|fairground|marina|fish and game|deport",
    ),
    "water": ("fixed", r"\bwater\b|\blake|\briver|\bpond|\bagua|\brio\b|\beau\b|wasser|\bacqua"),
    "farmland": (
        "open",
        r"farm|agr[iaí]|crop|\bcp\b|pastur|forest|field|wood|timber|orchard|vineyard|grazing"
        r"|meadow|tobacco|chapter \d|cultiv|labor\b|pasto|olivar|prado|foret|prairie|landwirt"
        r"|acker|wald|grunland|landbouw|seminativ|bosco",
    ),
    "residential": ("urban", HOUSING),
    "productive": ("urban", BUSINESS),
    "built": ("urban", r"built|building|urban|developed|mixed|edificio"),
}
ASIDE = r"\b(not (classified|included|in|ch|under)|see also|except|excluding|other than)\b[^);]*"
"""What a description says that the land is not."""
BARE_LAND = r"\b(res|com|ind)\w* (land|lots?|acreage|sites?)\b"
YIELDING = ("road", "recreation", "water", "farmland")
"""Their words also describe buildings, as in "row house" and "residential, some forest"."""


def group_of(description: str, is_built: bool | None = None) -> str | None:
    """The key of `WORDS` for a use. `is_built` is whether most such lots have a building.

    >>> [group_of(d) for d in ("Vacant, Selectmen (Municipal)", "RES-UDV-LAND", "RES-DEV-LAND")]
    ['public', 'undevelopable', 'vacant']
    >>> group_of("Pasture (not classified as Open Space)"), group_of("4_3_publicServices")
    ('farmland', 'public')
    """
    text = re.sub(ASIDE, " ", spelling(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", description)))
    text = re.sub(r"[\W_]+", " ", text).strip()
    found = [name for name, (_, words) in WORDS.items() if re.search(words, text)]
    if is_built is False and re.search(BARE_LAND, text) and found[:1] != ["public"]:
        found = [name for name in found if WORDS[name][0] != "urban"] or ["vacant"]
    urban = [name for name in found if WORDS[name][0] == "urban"]
    if urban and is_built is not False:
        found = [name for name in found if name not in YIELDING]
    if found[:2] == ["residential", "productive"]:  # An office condominium, or flats over a shop.
        home = re.search(HOUSING, re.sub("condo|cndo", "", text))
        work = re.search(BUSINESS, text)
        return "residential" if home and work and home.start() < work.start() else "productive"
    return next(iter(found), None)
