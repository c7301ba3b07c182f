<annotation><filename>0.png</filename><size><width>64</width><height>48</height></size>
<object><name>cup</name><bndbox><xmin>8</xmin><ymin>5</ymin><xmax>24</xmax><ymax>26</ymax></bndbox></object>
<object><name>plate</name><bndbox><xmin>13</xmin><ymin>11</ymin><xmax>39</xmax><ymax>21</ymax></bndbox></object>
</annotation>
